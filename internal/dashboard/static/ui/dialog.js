// Asking before an action, and saying what came of it.

import { h, render } from "../dom.js";
import { capital, sentence } from "../format.js";
import { icon } from "./icon.js";

// ask shows a form. act(values) does the deed and gives any words to report; a refusal stays in the form.
export function ask({ title, text, fields, verb, act }) {
  const holder = document.getElementById("dialogs");
  let busy = false;
  const close = () => holder.firstChild?.close();
  const submit = async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    draw();
    try {
      report("good", await act(Object.fromEntries(new FormData(event.target))));
      close();
    } catch (problem) {
      busy = false;
      if (holder.firstChild) draw(problem);
      else report("bad", capital(problem.message));
    }
  };
  const draw = (problem) => render(holder, h("dialog", { "aria-labelledby": "question", onclose: () => render(holder) },
    h("form", { onsubmit: submit },
      h("h2", { id: "question" }, title), h("p", text), h("div.fields", fields),
      problem && h("p.problem", { role: "alert" }, sentence(capital(problem.message))),
      h("footer", h("button.button", { type: "button", onclick: close }, "Back"), h("button.button.primary", { "aria-disabled": String(busy) }, verb)))));
  draw();
  holder.firstChild.showModal();
}

// perform does at once what needs no question.
export async function perform(act) {
  try {
    report("good", await act());
  } catch (problem) {
    report("bad", capital(problem.message));
  }
}

export const select = (label, name, options) => h("label", label, h("select", { name }, options.map(([value, text]) => h("option", { value }, text))));

let fading;

function report(tone, words) {
  if (!words) return;
  const holder = document.getElementById("toasts");
  render(holder, h("div.toast", { class: tone }, icon(tone), h("span", sentence(words))));
  clearTimeout(fading);
  fading = setTimeout(() => render(holder), tone === "bad" ? 12_000 : 5000);
  dispatchEvent(new Event("acted"));
}
