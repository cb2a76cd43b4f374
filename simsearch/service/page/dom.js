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
  $("message").textContent = message;
  $("error").hidden = false;
  $("message").focus();
}

/** Adds to a list those that it lacks. */
export function showWarnings(list, messages = []) {
  const shown = [...list.children].map((line) => line.textContent);
  list.append(...messages.filter((message) => !shown.includes(message)).map((message) => el("p", "", message)));
}

/** The second click of a double click does nothing, since it would land on whatever the first has brought up. */
export function button(name, action, className = "") {
  const act = acting(action);
  return el("button", { type: "button", className, onclick: (event) => event.detail < 2 && act(event) }, name);
}

/** A control under its name. */
export function labelled(name, control, className = "") {
  return el("div", `field ${className}`, el("span", { title: name, ariaHidden: "true" }, name), control);
}

/** What a screen shows when it has nothing to list. */
export function nothing(title, ...lines) {
  return el("div", "welcome stack", heading(title), ...lines.map((line) => (typeof line === "string" ? el("p", "quiet", line) : line)));
}

/** Three cells of a `.bars` grid. `length` is from 0 to 1. */
export function bar(name, length, value) {
  const line = el("div", "bar");
  line.style.width = `${100 * length}%`;
  return [el("span", { title: name }, name), line, el("span", "", value)];
}
