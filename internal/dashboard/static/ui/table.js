// Tables, which become a list of cards on a narrow screen.

import { h, inUse } from "../dom.js";
import { count } from "../format.js";
import { here, refine } from "../place.js";
import { icon } from "./icon.js";

// table draws rows. A column has a title and a cell(row); it may have a kind, which is its class, and
// a sort(row), which gives text to order upwards or a number to order downwards.
export function table(label, columns, rows, key, order) {
  const { shown, held } = steady(label, rows, key);
  const present = new Set(rows.map(key));
  return h("div.card.table", { key: label },
    h("table", { "aria-label": label },
      h("thead", h("tr", columns.map((column) => head(column, order)))),
      h("tbody", { "data-list": label }, shown.map((row) =>
        h("tr", { key: key(row), class: !present.has(key(row)) && "gone" }, columns.map((column) => h("td", { class: column.kind, "data-title": column.title }, column.cell(row))))))),
    held && h("span.held", "Held still while you are in the list"));
}

function head(column, order) {
  const sorted = order && column.title === order;
  const direction = column.kind?.includes("number") ? "descending" : "ascending";
  const title = column.kind === "actions" ? h("span.unseen", "Actions") : column.title;
  return h("th", { scope: "col", class: column.kind, "aria-sort": sorted && direction },
    order && column.sort ? h("button", { type: "button", onclick: () => refine({ sort: column.title, page: "" }) }, title, sorted && icon(direction === "ascending" ? "up" : "down")) : title);
}

const drawn = new Map(); // by label, the rows last shown and the address they were shown at

// steady keeps a list's rows in place while someone is in it, so that no click lands on the wrong one.
function steady(label, rows, key) {
  const list = document.querySelector(`[data-list="${label}"]`);
  const last = drawn.get(label);
  let shown = rows;
  if (list && last?.address === location.hash && (inUse(list) || document.querySelector("dialog[open]"))) {
    const fresh = new Map(rows.map((row) => [key(row), row]));
    shown = last.shown.map((row) => fresh.get(key(row)) ?? row);
  }
  drawn.set(label, { shown, address: location.hash });
  return { shown, held: shown.length !== rows.length || shown.some((row, i) => row !== rows[i]) };
}

export function sortBy(rows, column) {
  return rows.toSorted((a, b) => (typeof column.sort(a) === "string" ? column.sort(a).localeCompare(column.sort(b)) : column.sort(b) - column.sort(a)));
}

// paged cuts out the page that the address names, and gives the controls that turn it.
export function paged(rows, size) {
  const last = Math.max(0, Math.ceil(rows.length / size) - 1);
  const page = Math.min(last, Math.max(0, parseInt(here().params.page) || 0));
  const shown = rows.slice(page * size, (page + 1) * size);
  const controls = last > 0 && pager(`${count(page * size + 1)}–${count(page * size + shown.length)} of ${count(rows.length)}`,
    ["Previous", page > 0 && { page: page - 1 }], ["Next", page < last && { page: page + 1 }]);
  return [shown, controls];
}

// pager has a button for each [text, filters]. One with no filters is off, but can keep the focus.
export const pager = (note, ...turns) => h("div.pager", { key: "pager" }, h("span", note),
  turns.map(([text, filters]) => h("button.button", { type: "button", "aria-disabled": String(!filters), onclick: () => filters && refine(filters) }, text)));
