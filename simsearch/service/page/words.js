// Numbers and values as people say them.

export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

export function percent(share) {
  return `${Math.round(100 * share)}%`;
}

/** A chance is never shown as a certainty. */
export function chance(share) {
  if (share > 0.99) return "over 99%";
  return share < 0.01 ? "under 1%" : percent(share);
}

export function amount(number) {
  return number.toLocaleString("en", { maximumSignificantDigits: 4 });
}

export function text(value) {
  if (Array.isArray(value)) return value.map(text).join(", ");
  if (value === null || value === undefined) return "";
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}
