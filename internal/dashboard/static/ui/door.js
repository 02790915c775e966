// Signing in, or being told why there is no way in.

import { call, forgetKey, keepKey } from "../api.js";
import { h } from "../dom.js";
import { capital, sentence } from "../format.js";
import { brand } from "./frame.js";

// door asks for the key, and calls enter once Weir has taken it. visit.closed says why no key would do.
export function door(visit, enter) {
  document.title = "Sign in · Weir";
  const submit = async (event) => {
    event.preventDefault();
    keepKey(event.target.elements.key.value.trim());
    const problem = await call("GET", "pauses").then(() => undefined, (refusal) => refusal);
    if (!problem) return enter();
    forgetKey();
    visit.problem = problem.status === 401 ? "That is not this Weir's admin key." : sentence(capital(problem.message));
    dispatchEvent(new Event("changed"));
  };
  const greet = (field) => {
    if (!visit.greeted) field.focus();
    visit.greeted = true;
  };
  const problem = visit.problem ?? (visit.expired && "The admin key has changed.");
  return h("main.door", { key: "door" }, visit.closed
    ? h("div.card", h("span.brand", brand()), h("h1", "The dashboard is closed"), h("p", sentence(capital(visit.closed))))
    : h("form.card", { method: "post", onsubmit: submit },
      h("span.brand", brand()),
      h("div", h("h1", "Sign in"), h("p", "Use the ", h("code", "admin_key"), " of Weir's config. It is kept in this tab until you close it.")),
      h("label", "Admin key", h("input", {
        name: "key", type: "password", required: true, pattern: "[ -~]+", title: "An admin key has only ASCII characters", autocomplete: "current-password", draw: greet,
      })),
      problem && h("p.problem", { role: "alert" }, problem),
      h("button.button.primary", "Sign in")));
}
