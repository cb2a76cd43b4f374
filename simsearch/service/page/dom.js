// Stored text reaches the page only through `el`, as text nodes.

export const $ = (id) => document.getElementById(id);

/** `properties` is a class name, or an object of properties. Children that are false, null or "" are left out. */
export function el(tag, properties, ...children) {
  const node = document.createElement(tag);
  Object.assign(node, typeof properties === "string" ? { className: properties } : properties);
  fill(node, ...children);
  return node;
}

export function fill(node, ...children) {
  node.replaceChildren(...children.filter(Boolean));
}

/** A heading that can take the focus. */
export function heading(...children) {
  return el("h2", { tabIndex: -1 }, ...children);
}

/** Move the keyboard and the view to what has just appeared. */
export function reveal(node) {
  node.focus({ preventScroll: true });
  const { top } = node.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) node.scrollIntoView();
}

/** An event handler that shows what goes wrong. */
export function acting(action) {
  return async (event) => {
    event?.preventDefault();
    $("error").hidden = true;
    try {
      await action(event);
    } catch (error) {
      showError(error.message);
    }
  };
}

export function showError(message) {
  $("error").textContent = message;
  $("error").hidden = false;
  $("error").focus();
}

/** Each is shown once, until the screen is left. */
export function showWarnings(messages) {
  const shown = [...$("warnings").children].map((line) => line.textContent);
  fill($("warnings"), ...[...new Set([...shown, ...messages])].map((message) => el("p", "", message)));
}

export function button(name, action, className = "") {
  return el("button", { type: "button", className, onclick: acting(action) }, name);
}

/** Three cells of a `.bars` grid. `length` is from 0 to 1. */
export function bar(name, length, value, kind = "") {
  const line = el("div", `bar ${kind}`);
  line.style.width = `${100 * length}%`;
  return [el("span", { title: name }, name), line, el("span", "", value)];
}
