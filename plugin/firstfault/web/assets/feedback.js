// The buttons that say whether a verdict was right.
async function causeOfRefusal(response) {
  if (response.status === 401) return "you are no longer signed in";
  const body = await response.json().catch(() => null);
  return body?.error ?? `firstfault did not answer (HTTP ${response.status}); try again`;
}

function closeCorrection(form) {
  form.querySelector(".correction").hidden = true;
  form.querySelector("output").className = "";
  return refresh();
}

async function send(form, remark) {
  const response = await fetch(new URL(`api/v1/incidents/${form.dataset.incident}/feedback`, location), {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-Requested-With": "fetch" },
    body: JSON.stringify(remark),
  }).catch(() => null);
  // A proxy may send us on to its own login form, with the status 200.
  if (response?.ok && !response.redirected) return closeCorrection(form);
  const cause = response ? await causeOfRefusal(response) : "firstfault cannot be reached; try again";
  Object.assign(form.querySelector("output"), { className: "refused", textContent: `Not saved: ${cause}` });
}

document.addEventListener("click", ({ target }) => {
  if (!target.matches(".answers button")) return;
  const { form, value: answer } = target;
  if (answer !== "wrong") return send(form, { answer, cause: answer === "right" ? form.dataset.suspect : "" });
  form.querySelector(".correction").hidden = false;
  form.elements.cause.focus();
});

document.addEventListener("reset", ({ target }) => closeCorrection(target));

document.addEventListener("submit", (event) => {
  if (!event.target.matches(".feedback")) return;
  event.preventDefault();
  send(event.target, { answer: "wrong", ...Object.fromEntries(new FormData(event.target)) });
});
