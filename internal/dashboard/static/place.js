// Where the user is. The view and its filters live in the URL's fragment, so that a link shares them.

import { query } from "./api.js";

export function here() {
  const [view, params] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/);
  return { view, params: Object.fromEntries(new URLSearchParams(params)) };
}

export const link = (view, params = {}) => `#/${view}${query(params)}`;

// refine changes some of the view's filters, without a step in the browser's history.
export function refine(changes) {
  const { view, params } = here();
  history.replaceState(null, "", link(view, { ...params, ...changes }));
  dispatchEvent(new HashChangeEvent("hashchange"));
}
