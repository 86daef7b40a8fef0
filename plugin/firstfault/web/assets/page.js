// Draws the figures, keeps a live page up to date, and sends feedback.
const REFRESH_MILLISECONDS = 5000;
const rendered = new Map(["top", "incidents", "main"].map((id) => [id, document.getElementById(id).innerHTML]));
let charts = [];

function draw() {
  for (const release of charts) release();
  charts = [...document.querySelectorAll(".chart")].map(drawChart);
  for (const map of document.querySelectorAll(".map")) {
    map.replaceChildren();
    drawMap(map);
  }
}

function inUse() {
  return document.querySelector(".correction:not([hidden])") || !getSelection().isCollapsed;
}

async function refresh() {
  const url = new URL(location);
  url.searchParams.set("refresh", "");
  const lost = document.getElementById("lost");
  let fresh;
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(2 * REFRESH_MILLISECONDS) });
    fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {}
  // A proxy's error page or login form is no answer either.
  lost.hidden = Boolean(fresh?.body.hasAttribute("data-live"));
  if (!lost.hidden) {
    Object.assign(document.getElementById("state"), { className: "pill blind", textContent: "Unknown" });
    document.title = "Not answering · firstfault";
    rendered.set("top", "");
    return;
  }
  document.title = fresh.title;
  for (const [id, before] of rendered) {
    const part = fresh.getElementById(id);
    if (part.innerHTML === before || (id === "main" && inUse())) continue;
    rendered.set(id, part.innerHTML);
    const scrolled = [...document.querySelectorAll(".map, .wide")].map((each) => each.scrollLeft);
    const top = scrollY;
    document.getElementById(id).replaceWith(part);
    if (id !== "main") continue;
    draw();
    document.querySelectorAll(".map, .wide").forEach((each, place) => (each.scrollLeft = scrolled[place] ?? each.scrollLeft));
    scrollTo(scrollX, top);
  }
}

async function send(form, remark) {
  const output = form.querySelector("output");
  try {
    const response = await fetch(new URL(`api/v1/incidents/${form.dataset.incident}/feedback`, location), {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(remark),
    });
    if (!response.ok) throw new Error((await response.json()).error);
  } catch (error) {
    Object.assign(output, { className: "refused", textContent: `Not saved: ${error.message}` });
    return;
  }
  output.className = "";
  form.querySelector(".correction").hidden = true;
  getSelection().removeAllRanges();
  rendered.set("main", "");
  await refresh();
}

document.addEventListener("click", ({ target }) => {
  if (!target.matches(".answers button")) return;
  const { form, value: answer } = target;
  if (answer !== "wrong") return send(form, { answer, cause: answer === "right" ? form.dataset.suspect : "" });
  const correction = form.querySelector(".correction");
  correction.hidden = !correction.hidden;
  target.ariaExpanded = !correction.hidden;
  form.elements.cause.focus();
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  send(event.target, { answer: "wrong", ...Object.fromEntries(new FormData(event.target)) });
});

draw();
for (const query of ["(prefers-color-scheme: dark)", "(max-width: 660px)"]) matchMedia(query).addEventListener("change", draw);
addEventListener("beforeprint", draw);
addEventListener("afterprint", draw);
if (document.body.hasAttribute("data-live")) setInterval(refresh, REFRESH_MILLISECONDS);
