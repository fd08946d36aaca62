// Every page works without this file. It adds keys, local times and live progress.

const all = (selector) => [...document.querySelectorAll(selector)];

// Single-key shortcuts must have an off switch (WCAG 2.1.4).
const shortcuts = document.getElementById("shortcuts");
if (shortcuts) {
  shortcuts.checked = localStorage.shortcuts !== "off";
  shortcuts.onchange = () => (localStorage.shortcuts = shortcuts.checked ? "on" : "off");
}

// Of several questions, the keys answer the one that has the focus, or else the first unanswered.
const questions = all(".questions .choices");
const unanswered = () => questions.find((question) => !question.querySelector(":checked"));
const asked = () => questions.find((q) => q.contains(document.activeElement)) ?? unanswered();
const markAsked = () => questions.forEach((q) => q.classList.toggle("asked", q === asked()));
for (const name of ["focusin", "focusout", "change"]) addEventListener(name, markAsked);
markAsked();

function choose(target) {
  if (target.matches("textarea")) return target.focus();
  target.click();
  if (!target.matches("[type=radio]")) return;
  document.activeElement.blur(); // or an arrow key, meant to scroll, would change an answer
  const next = unanswered();
  if (next) next.parentElement.scrollTop = next.offsetTop - questions[0].offsetTop;
  else target.form.querySelector(".primary").click();
}

// A label is chosen by typing it. On a scale that has both 1 and 10, a 1 waits for what follows.
let typed = "";
let pause;
function type(key) {
  clearTimeout(pause);
  const inPlay = all("[data-keys]").filter((t) => [null, asked()].includes(t.closest(".choices")));
  const starting = (keys) => inPlay.filter((target) => target.dataset.keys.startsWith(keys));
  const keys = typed + key;
  const found = starting(keys);
  const exact = found.find((target) => target.dataset.keys === keys);
  const finish = () => {
    typed = "";
    if (exact) choose(exact);
  };
  if (found.every((target) => target === exact)) finish();
  else [typed, pause] = [keys, setTimeout(finish, 1000)];
  return found.length > 0;
}

addEventListener("keydown", (event) => {
  // Safari ends a composition before the key that ended it, which only the code 229 shows.
  if (event.isComposing || event.keyCode === 229 || event.repeat || event.altKey) return;
  const chord = event.ctrlKey || event.metaKey;
  const field = event.target.closest("textarea, select, input:not([type=radio], [type=checkbox])");
  if (field) {
    if (event.key === "Escape") field.blur();
    if (event.key === "Enter" && chord) field.form.querySelector(".primary")?.click();
    return;
  }
  if (chord || !shortcuts?.checked || event.key.length > 1) return;
  if (type(event.key.normalize("NFKC").toLowerCase())) event.preventDefault();
});

// A second press must neither answer the last subject again, nor answer the next one unread.
const DOUBLE_PRESS = 700; // ms
let sent = 0;
addEventListener("submit", (event) => {
  const [now, button] = [Date.now(), event.submitter];
  const answer = button?.matches("[data-answer]") ? `${button.name}=${button.value}` : null;
  const last = JSON.parse(sessionStorage.answered ?? "{}");
  const again = answer && answer === last.answer && now - last.at < DOUBLE_PRESS;
  if (again || now - sent < 5000) return event.preventDefault();
  sent = now;
  sessionStorage.answered = JSON.stringify({ answer, at: now });
});
addEventListener("pageshow", () => (sent = 0));

const local = new Intl.DateTimeFormat(document.documentElement.lang, {
  dateStyle: "medium",
  timeStyle: "short",
});
for (const time of all("time")) time.textContent = local.format(new Date(time.dateTime));

for (const secret of all(".secret")) secret.select();
document.querySelector("[aria-current=step]")?.scrollIntoView({ block: "center" });

// The next subject never waits for the figures: they are fetched once they have been counted.
async function refresh(part) {
  const reply = await fetch(part.dataset.refresh);
  if (!reply.ok) return;
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const newer = page.querySelector(".progress");
  part.replaceWith(newer);
  if (newer.dataset.refresh) setTimeout(refresh, 1000, newer);
}
all("[data-refresh]").forEach(refresh);
