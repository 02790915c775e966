// Weir's codes, in words.

const blockages = {
  credit_exhausted: "Out of credit", key_refused: "Key refused", provider_down: "Provider down", no_workers: "No workers",
  budget_store_down: "Budget store down", paused: "Paused", suspended: "Suspended",
};
const steps = { model: "a smaller model", feature: "trimmed requests", async: "later answers", retrieved: "retrieved passages", template: "a fixed message" };

export const spaced = (code) => code.replaceAll("_", " ");
export const blockage = (code) => blockages[code] ?? spaced(code);
export const step = (code) => steps[code] ?? code;
export const tokens = (counts) => counts.input_tokens + counts.output_tokens;
export const sum = (list, of) => list.reduce((total, item) => total + of(item), 0);
