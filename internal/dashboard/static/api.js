// Calls to the admin API. The key is kept for this tab alone, and is sent only as a header.

const keyName = "weir-admin-key";
const patience = 10_000;

export const hasKey = () => sessionStorage.getItem(keyName) !== null;
export const keepKey = (key) => sessionStorage.setItem(keyName, key);
export const forgetKey = () => sessionStorage.removeItem(keyName);

// Refusal is a call that failed. Its status is 0 when nothing answered.
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// path is a template tag that keeps each value to one segment.
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

// query writes the parameters that have a value.
export function query(params) {
  const text = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return text && `?${text}`;
}

export async function call(method, where, body) {
  const key = sessionStorage.getItem(keyName);
  let response, answer;
  try {
    response = await fetch(`admin/v1/${where}`, {
      method, body: JSON.stringify(body), headers: key ? { Authorization: `Bearer ${key}` } : {}, signal: AbortSignal.timeout(patience),
    });
    answer = await response.json();
  } catch {
    throw new Refusal(0, response ? `The answer, with status ${response.status}, is not Weir's` : "Weir does not answer");
  }
  if (!response.ok) throw new Refusal(response.status, answer.error?.message ?? `Weir answered with status ${response.status}`);
  return answer;
}
