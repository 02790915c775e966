// Line icons on a 20 by 20 grid. Each tone has a shape of its own, so that no state rests on colour.

import { h } from "../dom.js";

const ring = "M10 2.75a7.25 7.25 0 1 0 0 14.5 7.25 7.25 0 0 0 0-14.5";
const shapes = {
  good: `${ring}M6.75 10.25l2.25 2.25 4.25-4.75`,
  busy: `${ring}M10 6v4.25l2.75 1.5`,
  warn: "M10 3 2.5 16.25h15zM10 8v3.5M10 13.9v.1",
  bad: "M7 2.75h6L17.25 7v6L13 17.25H7L2.75 13V7zM7.5 7.5l5 5M12.5 7.5l-5 5",
  idle: `${ring}M7 10h6`,
  running: `${ring}M8.5 7.25v5.5L13 10z`,
  paused: `${ring}M8.25 7.5v5M11.75 7.5v5`,
  overview: "M3 3h5.5v7H3zM11.5 3H17v4h-5.5zM3 13h5.5v4H3zM11.5 10H17v7h-5.5z",
  limits: "M4.3 16a7.5 7.5 0 1 1 11.4 0M10 11.5l3.25-4",
  routes: "M2.5 10H6c4 0 3-5 7-5h4M6 10c4 0 3 5 7 5h4M15 3l2 2-2 2M15 13l2 2-2 2",
  tenants: "M8 3.5a3 3 0 1 0 0 6 3 3 0 0 0 0-6M2.5 16.5c.5-3 2.5-4.25 5.5-4.25s5 1.25 5.5 4.25M13.5 4a3 3 0 0 1 0 5M15.5 12.75c1.2.8 1.8 2 2 3.75",
  jobs: "M7 5h10M7 10h10M7 15h10M3.25 5h.25M3.25 10h.25M3.25 15h.25",
  webhooks: "M17.5 2.5 12.5 17l-3.25-6.25L3 7.5zM17.5 2.5l-8.25 8.25",
  fleet: "M3 3.5h14v5H3zM3 11.5h14v5H3zM6 6h.25M6 14h.25",
  theme: `${ring}M10 3v14M10 7l3.25-3.25M10 11.5l5.75-5.75M10 16l7-7`,
  leave: "M8 3.5H4v13h4M8.5 10H17M14 7l3 3-3 3",
  back: "M12 5l-5 5 5 5",
  next: "M8 5l5 5-5 5",
  down: "M10 4.5v11M6 11.5l4 4 4-4",
  up: "M10 15.5v-11M6 8.5l4-4 4 4",
};

export const icon = (name) => h("svg.icon", { viewBox: "0 0 20 20", "aria-hidden": "true" }, h("path", { d: shapes[name] }));
