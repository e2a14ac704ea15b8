import { Choices, Fields, Numeric, Select, Text } from "../forms/fields.js";
import { At, useField } from "../forms/form.js";
import { TimeZone } from "../forms/pickers.js";
import { errorInWords } from "../forms/problems.js";
import { html } from "../lib/dom.js";
import { dateTime } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { api } from "../lib/session.js";

const DAYS = { mon: "Monday", tue: "Tuesday", wed: "Wednesday", thu: "Thursday", fri: "Friday", sat: "Saturday",
  sun: "Sunday" };
const time = "09:00";

/** Each is [title, its fields with their first values, the schedule in words]. */
const TYPES = {
  interval: ["Every few minutes", { minutes: 60 }, (at) => `Every ${at.minutes} minutes`],
  daily: ["Every day", { time }, (at) => `Every day at ${at.time}`],
  weekdays: ["Weekdays", { time }, (at) => `Weekdays at ${at.time}`],
  weekly: ["Once a week", { day: "mon", time }, (at) => `${DAYS[at.day]}s at ${at.time}`],
  daysOfWeek: [
    "Some days of the week",
    { days: ["mon"], time },
    (at) => `${at.days.map((day) => DAYS[day].slice(0, 3)).join(", ")} at ${at.time}`,
  ],
  monthly: ["Once a month", { dayOfMonth: 1, time }, (at) => `Day ${at.dayOfMonth} of each month at ${at.time}`],
  cron: ["Cron expression", { expression: "0 9 * * *" }, (at) => `Cron ${at.expression}`],
  manual: ["Only when fired", {}, () => "Only when fired"],
};

/** UTC is a profile's zone until someone chooses one, and then the browser's is the better guess. */
export function firstSchedule(profileZone) {
  const here = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return { type: "daily", time, ...(profileZone === "UTC" && here !== "UTC" && { timezone: here }) };
}

const hasZone = ({ type }) => !["interval", "manual"].includes(type);

export function scheduleInWords(schedule, profileZone) {
  const zone = hasZone(schedule) && (schedule.timezone ?? profileZone);
  return TYPES[schedule.type][2](schedule) + (zone ? ` (${zone})` : "");
}

function NextTimes({ schedule }) {
  const { data, error } = useLoad(() => api.post("/v1/triggers/preview", { schedule, count: 3 }), [schedule]);
  return html`<div class="next-times small" role="group" aria-label="Next times">
    <span class="muted">${error ? errorInWords(error) : "Next, in your browser's time zone:"}</span>
    ${data?.times.map((at) => html`<time class="badge" datetime=${at}>${dateTime(at)}</time>`)}
  </div>`;
}

export function Schedule({ profileZone }) {
  const { value: schedule, set } = useField("schedule");
  const has = (name) => name in TYPES[schedule.type][1];
  function retype(type) {
    const fields = Object.entries(TYPES[type][1]).map(([name, first]) => [name, schedule[name] ?? first]);
    set({ type, timezone: schedule.timezone, ...Object.fromEntries(fields) });
  }
  return html`<${At} name="schedule">
    <${Fields}>
      <${Select} name="type" label="Repeats" onPick=${retype}
        options=${Object.entries(TYPES).map(([type, [title]]) => [type, title])} />
      ${has("minutes") && html`<${Numeric} name="minutes" label="Minutes" hint="From 15 to 1440." />`}
      ${has("day") && html`<${Select} name="day" label="Day" options=${DAYS} />`}
      ${has("dayOfMonth") && html`<${Numeric} name="dayOfMonth" label="Day of the month" />`}
      ${has("expression") && html`<${Text} name="expression" label="Expression" class="code" />`}
      ${has("time") && html`<${Text} name="time" label="Time" type="time" />`}
      ${hasZone(schedule) && html`<${TimeZone} name="timezone" placeholder="${profileZone}, the profile's" />`}
    <//>
    ${has("days") && html`<${Choices} name="days" label="Days" options=${DAYS} />`}
    ${schedule.type !== "manual" && html`<${NextTimes} schedule=${schedule} />`}
  <//>`;
}
