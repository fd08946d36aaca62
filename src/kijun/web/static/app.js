// Every page works without this file. It adds keys, local times and live progress.

const all = (selector) => [...document.querySelectorAll(selector)];

// Single-key shortcuts must have an off switch (WCAG 2.1.4).
const shortcuts = document.getElementById("shortcuts");
if (shortcuts) {
  shortcuts.checked = localStorage.shortcuts !== "off";
  shortcuts.onchange = () => (localStorage.shortcuts = shortcuts.checked ? "on" : "off");
}

addEventListener("keydown", (event) => {
  if (event.isComposing || event.repeat || event.altKey) return;
  const chord = event.ctrlKey || event.metaKey;
  const field = event.target.closest("textarea, select, input:not([type=radio], [type=checkbox])");
  if (field) {
    if (event.key === "Escape") field.blur();
    if (event.key === "Enter" && chord) field.form.querySelector(".primary")?.click();
    return;
  }
  if (chord || !shortcuts?.checked) return;
  const key = event.key.normalize("NFKC").toLowerCase();
  const target = document.querySelector(`[aria-keyshortcuts~="${CSS.escape(key)}"]`);
  if (!target) return;
  event.preventDefault();
  target.matches("textarea") ? target.focus() : target.click();
});

// A second key, pressed before the next subject appears, must not answer the last one again.
let sent = 0;
addEventListener("submit", (event) => {
  if (Date.now() - sent < 5000) return event.preventDefault();
  sent = Date.now();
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
  if (newer.dataset.refresh) setTimeout(refresh, 2000, newer);
}
all("[data-refresh]").forEach(refresh);
