// What an operator can do, each as a button.

import { call, path } from "./api.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { link } from "./place.js";
import { ask, perform, select } from "./ui/dialog.js";
import { button } from "./ui/parts.js";

// pauseOf finds the pause of a "route" or a "tenant".
export const pauseOf = (status, kind, name) => status.pauses.find((pause) => pause[kind] === name);

// pauseButton pauses a route or a tenant, or resumes it. With named, the button's own text says which.
export function pauseButton(status, kind, name, named) {
  const make = (verb, onclick) => (named ? button(`${verb} ${name}`, onclick) : button(verb, onclick, name));
  if (pauseOf(status, kind, name)) {
    return make("Resume", () => perform(() => call("POST", "resume", { [kind]: name }).then(() => `Resumed ${kind} ${name}`)));
  }
  return make("Pause", () => ask({
    title: `Pause ${kind} ${name}?`, verb: "Pause",
    text: "Calls that are running finish. Its other jobs and live calls wait, each until its own deadline.",
    fields: [
      select("For", "for", [["10m", "10 minutes"], ["1h", "1 hour"], ["24h", "1 day"], ["", "Until it is resumed"]]),
      h("label", "Reason (optional)", h("input", { name: "reason", maxlength: 200, autocomplete: "off" })),
    ],
    act: (values) => call("POST", "pause", { [kind]: name, for: values.for || undefined, reason: values.reason }).then(() => `Paused ${kind} ${name}`),
  }));
}

export const liftButton = (tenant) => button("Lift suspension", () => ask({
  title: `Lift the suspension of ${tenant}?`, verb: "Lift", text: "Its key works again, and its queued jobs run.",
  act: () => call("POST", path`tenants/${tenant}/resume`).then(() => `Lifted the suspension of ${tenant}`),
}));

export function drillButton(status, model) {
  if (status.drills.some((drill) => drill.model === model)) {
    return button("Stop drill", () => perform(() => call("DELETE", path`drills/${model}`).then(() => `Stopped the drill of ${model}`)), `of ${model}`);
  }
  return button("Drill", () => ask({
    title: `Fail ${model} on purpose?`, verb: "Start drill",
    text: "Real calls to this model fail until the drill ends, so that you can see how its routes do on their fallbacks.",
    fields: select("For", "for", [["1m", "1 minute"], ["5m", "5 minutes"], ["15m", "15 minutes"]]),
    act: (values) => call("POST", "drills", { model, for: values.for }).then(() => `Started a drill of ${model}`),
  }), model);
}

export const jobLink = (tenant, id) => link("job", { tenant, id });

// jobButton is whatever can be done with a job as it stands.
export function jobButton(job) {
  const where = path`jobs/${job.tenant}/${job.id}`;
  if (!job.finished_at) {
    return button("Cancel", () => ask({
      title: "Cancel this job?", verb: "Cancel job", text: `Job ${job.id} of ${job.tenant} ends as cancelled. If its call is running, that is dropped.`,
      act: () => call("POST", `${where}/cancel`).then((ended) => `Job ${job.id} ${ended.status === "cancelled" ? "is cancelled" : `had already ended as ${ended.status}`}`),
    }), job.id);
  }
  if (job.retry_id) return button("See retry", () => (location.hash = jobLink(job.tenant, job.retry_id)), `of ${job.id}`);
  return job.retryable && button("Retry", () => perform(() => call("POST", `${where}/retry`).then((again) => `Retrying as job ${again.id}`)), job.id);
}

const replay = (letter) => call("POST", path`webhooks/failed/${letter.id}/replay`);

export const replayButton = (letter) => button("Retry", () => perform(() => replay(letter).then(() => `Sending again to ${letter.to}`)), letter.job ?? letter.id);

export const replayAllButton = (letters) => button(`Retry these ${letters.length}`, () => {
  const left = [...letters]; // so that a second try, after a failure, goes on from where the first stopped
  ask({
    title: `Send ${plural(letters.length, "notification")} again?`, verb: "Retry", text: "Each gets a fresh round of tries, under the id that it had.",
    act: async () => {
      while (left.length > 0) await replay(left.shift());
      return `Sending ${plural(letters.length, "notification")} again`;
    },
  });
});
