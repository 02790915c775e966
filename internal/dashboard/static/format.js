// Numbers, money and times as people read them.

const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const dollars = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });
const cents = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD", maximumSignificantDigits: 2 });
const list = new Intl.ListFormat("en-GB");

export const count = (n = 0) => whole.format(n);
export const compact = (n = 0) => short.format(Math.round(n));
export const money = (usd = 0) => (usd > 0 && usd < 0.01 ? cents : dollars).format(usd);
export const percent = (share = 0) => (share > 0 && share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`);
export const plural = (n = 0, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => (/[.?!]$/.test(text) ? text : `${text}.`);

// some names the first few of a list, and counts the rest.
export const some = (names, most = 3) => list.format(names.length > most ? [...names.slice(0, most - 1), `${names.length - most + 1} more`] : names);

export function duration(seconds) {
  if (seconds < 0.9995) return `${Math.max(0, Math.round(1000 * seconds))} ms`;
  if (seconds < 9.95) return `${Number(seconds.toFixed(1))} s`;
  const s = Math.round(seconds);
  const pair = (big, bigUnit, small, smallUnit) => `${Math.floor(big)} ${bigUnit}${Math.floor(small) ? ` ${Math.floor(small)} ${smallUnit}` : ""}`;
  if (s < 60) return `${s} s`;
  if (s < 3600) return pair(s / 60, "min", s < 600 ? s % 60 : 0, "s");
  if (s < 86400) return pair(s / 3600, "h", (s % 3600) / 60, "min");
  return pair(s / 86400, "d", (s % 86400) / 3600, "h");
}

export const between = (from, to) => (new Date(to) - new Date(from)) / 1000;

export function ago(time, now) {
  const seconds = Math.floor(between(time, now));
  return seconds < 1 ? "just now" : `${duration(seconds < 60 ? seconds : seconds - (seconds % 60))} ago`;
}

export const clock = (time, seconds = true) => new Date(time).toTimeString().slice(0, seconds ? 8 : 5);

const units = {
  rps: "requests a second", rpm: "requests a minute", rpd: "requests a day",
  tpm: "tokens a minute", itpm: "input tokens a minute", otpm: "output tokens a minute", tpd: "tokens a day",
  concurrency: "calls at once", burst: "starts at once", usd_per_day: "a day", usd_per_month: "a month",
};

export const unit = (meter) => units[meter] ?? meter;
export const amount = (meter, n, plain = count) => (meter.startsWith("usd") ? money(n).replace(/\.00$/, "") : plain(n));
export const limit = (meter, n) => `${amount(meter, n)} ${unit(meter)}`;
