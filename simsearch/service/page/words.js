// Numbers and values as people say them.

const DIGITS = 6;
const MOST_DECIMALS = 20;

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

/** An estimate, which has few true digits. */
export function amount(number) {
  return number.toLocaleString("en", { maximumSignificantDigits: 4 });
}

/** A function that writes a column's numbers with the same decimals. Four digits may be a year, so get no comma. */
export function numberWriter(values) {
  const numbers = values.filter((value) => typeof value === "number");
  const decimalsOf = (number) => (number.toLocaleString("en", { maximumSignificantDigits: DIGITS }).split(".")[1] ?? "").length;
  const largest = Math.max(0, ...numbers.map(Math.abs));
  const most = Math.max(2, DIGITS - 1 - Math.floor(Math.log10(largest || 1)));
  const decimals = Math.min(most, MOST_DECIMALS, Math.max(0, ...numbers.map(decimalsOf)));
  const options = { minimumFractionDigits: decimals, maximumFractionDigits: decimals, useGrouping: largest >= 10_000 };
  const { format } = new Intl.NumberFormat("en", options);
  return (value) => (typeof value === "number" ? format(value) : text(value));
}

export function text(value) {
  if (Array.isArray(value)) return value.map(text).join(", ");
  if (value === null || value === undefined) return "";
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}
