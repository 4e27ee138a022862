// Numbers as people type them.

const DECIMAL = /^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i;
const THOUSANDS = /^[-+]?[1-9]\d{0,2},\d{3}$/; // 1,500 may be either of two numbers

/** The number in a box for one, with a decimal point or a decimal comma, or null if it holds no one number. */
export function readNumber(text) {
  const tidy = text.trim().replace(/^[\u2212\u2013]/, "-");
  const number = Number(tidy.replace(",", "."));
  return DECIMAL.test(tidy) && !THOUSANDS.test(tidy) && Number.isFinite(number) ? number : null;
}
