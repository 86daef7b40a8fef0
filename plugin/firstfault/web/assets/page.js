// Draws the figures, and keeps a live page up to date without disturbing its reader.
const REFRESH_MILLISECONDS = 5000;
const byId = (id) => document.getElementById(id);
const isPrinting = () => document.documentElement.classList.contains("printing");
const drawn = new Map();

// A figure is drawn again only when its data has changed.
function draw(anew) {
  for (const [element, { data, release }] of drawn) {
    if (!anew && element.isConnected && data === (element.dataset.plot ?? element.dataset.map)) continue;
    release?.();
    drawn.delete(element);
  }
  for (const element of document.querySelectorAll(".chart, .map")) {
    if (drawn.has(element) || !element.clientWidth) continue;
    const { plot, map } = element.dataset;
    drawn.set(element, { data: plot ?? map, release: plot ? drawChart(element) : drawMap(element) });
  }
}

// The incident that is being read becomes the address, so that a later one does not take its place.
function pin() {
  const { incident } = byId("main").dataset;
  if (incident && !new URL(location).searchParams.has("incident")) history.replaceState(null, "", `?incident=${incident}`);
}

function bringUpToDate(old, fresh) {
  if (old.matches?.("[data-typed], .correction:not([hidden]), output.refused, .copied")) return false;
  if (old.matches?.(".chart, .map") && fresh.className === old.className) {
    Object.assign(old.dataset, fresh.dataset);
    old.ariaLabel = fresh.ariaLabel;
    return false;
  }
  const selection = getSelection();
  const held = old.nodeType === Node.TEXT_NODE && old.data !== fresh.data && !selection.isCollapsed && selection.containsNode(old, true);
  if (held) byId("held").hidden = false;
  return !held;
}

async function refresh() {
  const url = new URL(location);
  url.searchParams.set("refresh", "");
  let fresh;
  try {
    const response = await fetch(url, { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(2 * REFRESH_MILLISECONDS) });
    fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {}
  // A proxy's error page or login form is no answer either.
  const answer = fresh?.body.dataset.page;
  byId("signed-out").hidden = answer !== "sign-in";
  byId("lost").hidden = answer === "live" || answer === "sign-in";
  if (answer !== "live") {
    Object.assign(byId("state"), { className: "pill blind", textContent: "Unknown" });
    document.title = `${answer === "sign-in" ? "Signed out" : "Not answering"} · firstfault`;
    return;
  }
  if (isPrinting()) return;
  document.title = fresh.title;
  byId("held").hidden = true;
  for (const id of ["top", "incidents", "main"]) {
    Idiomorph.morph(byId(id), fresh.getElementById(id), { callbacks: { beforeNodeMorphed: bringUpToDate } });
  }
  pin();
  draw();
}

// navigator.clipboard is missing on a page without TLS.
function copyLink(button) {
  const put = (event) => {
    event.clipboardData.setData("text/plain", new URL(button.dataset.link, location).href);
    event.preventDefault();
    Object.assign(button, { className: "copy copied", textContent: "Copied" });
    setTimeout(() => Object.assign(button, { className: "copy", textContent: "Copy link" }), 2000);
  };
  document.addEventListener("copy", put);
  document.execCommand("copy");
  document.removeEventListener("copy", put);
}

// One incident is printed: that whose button was pressed, or else that in the middle of the window.
let toPrint;
addEventListener("beforeprint", () => {
  const articles = [...document.querySelectorAll("article")];
  toPrint ??= articles.findLast((each) => each.getBoundingClientRect().top < innerHeight / 2) ?? articles[0];
  for (const each of articles) each.classList.toggle("unprinted", each !== toPrint);
  document.documentElement.classList.add("printing");
  draw(true);
});
addEventListener("afterprint", () => {
  document.documentElement.classList.remove("printing");
  draw(true);
  if (document.body.dataset.page === "report") toPrint?.scrollIntoView();
  toPrint = undefined;
});

document.addEventListener("click", ({ target }) => {
  if (target.matches(".copy")) copyLink(target);
  if (!target.matches(".print")) return;
  toPrint = target.closest("article");
  print();
});

draw();
for (const query of ["(prefers-color-scheme: dark)", "(max-width: 660px)"]) matchMedia(query).addEventListener("change", () => draw(true));
if (document.body.dataset.page === "live") {
  pin();
  setInterval(refresh, REFRESH_MILLISECONDS);
}
