// The figures, finishing, and moving between the views.

const MILLISECONDS_A_POLL = 150;
let view = "card";
let isClosed = false;
let finishShown = "";

function showStatus(status) {
  known = status;
  const { figures, activity } = known;
  const unit = known.task === "ner" ? "Entities" : "Inbox";
  const shown = (value, format) => (value === null ? "–" : format(value));
  document.title = `${known.title} · spacy-uq label`;
  write("title", known.title);
  write("count", number(known.given));
  write("count-title", `Labels, ${number(known.random)} random${known.skipped ? `; ${number(known.skipped)} skipped` : ""}`);
  write("accuracy-title", { textcat: "Accuracy", textcat_multilabel: "Texts wholly right", ner: "F1" }[known.task]);
  write("accuracy", shown(figures.accuracy, percent));
  write("answered-title", `${unit} answered at ${level(known.precision)}`);
  write("answered", shown(figures.answered, percent));
  write("gain", shown(figures.gain, (gain) => (gain < 0.01 ? "under +1%" : `about +${Math.round(100 * gain)}%`)));
  write("advice", figures.advice);
  byId("advice").className = figures.is_enough ? "enough" : "";
  byId("figures").classList.toggle("stale", !known.is_current);
  warn("problem", known.problem);
  byId("activity").hidden = !activity;
  if (activity) {
    write("activity-text", activity.total ? `${activity.what}: ${number(activity.done)} of ${number(activity.total)}` : activity.what);
    if (activity.total) byId("progress").value = activity.done / activity.total;
    else byId("progress").removeAttribute("value");
  }
  if (view === "card") showFirstHints();
  if (view === "finish") showFinish();
  if (view === "given") listNames();
  if (view === "given" && known.has_doubts && !listHasDoubts) {
    listHasDoubts = true;
    listRows().catch(() => {});
  }
}

function showFinish() {
  const { finished, figures, is_finishing: isFinishing } = known;
  if (finishShown === (finishShown = JSON.stringify([finished, figures, isFinishing]))) return;
  const answered = (finished ?? figures).answered;
  const share = `${percent(answered)} of ${known.task === "ner" ? "its entities" : "the inbox"}`;
  const promise = `at a precision of ${level(known.precision)}`;
  let verdict = answered ? `The model would answer ${share}, ${promise}.` : "The model would promise nothing yet.";
  let terms = "Finishing writes the model, its report, and the inbox with its answers. You can go on labelling afterwards.";
  if (isFinishing) verdict = "Finishing…";
  if (finished && answered) {
    verdict = `The model answers ${share}, ${promise}.`;
    terms = `It abstains on the rest. The promise is for texts like the inbox's, and it allows for your choice of when to stop. The risk that it fails is at most ${level(finished.risk)}.`;
  } else if (finished) {
    verdict = "The model is saved, but it promises nothing.";
    terms = `These labels cannot show a precision of ${level(known.precision)}. The report says what it would take.`;
  }
  write("verdict", verdict);
  write("terms", terms);
  byId("files").replaceChildren(...(finished?.files ?? []).map((file) => element("li", {}, file)));
  byId("finish").hidden = Boolean(finished) || isFinishing;
  byId("report").hidden = byId("close").hidden = !finished;
}

function reveal(name) {
  view = name;
  for (const each of ["card", "given", "finish"]) {
    byId(`${each}-view`).hidden = each !== name;
    byId(`to-${each}`).ariaCurrent = each === name ? "page" : null;
  }
}

async function showView(name) {
  if (name === "card") {
    const reply = await ask("next");
    reveal(name);
    showCard(reply);
  } else if (name === "given") {
    await ask("doubts", { body: {} });
    await listRows();
    reveal(name);
    listNames();
    byId("given-heading").focus();
  } else {
    reveal(name);
    showFinish();
    byId(byId("finish").hidden ? "verdict" : "finish").focus();
  }
}

function goTo(name) {
  return act(() => {
    say("");
    return showView(name);
  });
}

// Returns whether the key meant something.
function onKey(event) {
  const key = event.key.toLowerCase();
  if (key === "escape") return (view !== "card" || (card && isEditing())) && goTo(view === "card" ? "given" : "card");
  if (event.target.closest("input")) return false;
  // A key that is held down would label texts unseen.
  if (event.repeat && !key.startsWith("arrow")) return false;
  if (key === "l") return goTo(view === "given" ? "card" : "given");
  if (key === "f") return goTo("finish");
  if (view === "card") return onCardKey(event);
  if (view !== "given" || key !== "/") return false;
  byId("filter").focus();
  return true;
}

document.addEventListener("keydown", (event) => {
  const isOurs = known && !isClosed && !byId("renaming").open && !(event.ctrlKey || event.metaKey || event.altKey);
  if (isOurs && onKey(event)) event.preventDefault();
});
for (const name of ["card", "given", "finish"]) byId(`to-${name}`).onclick = () => goTo(name);
byId("resume").onclick = () => goTo("card");
byId("report").href = `/report?${new URLSearchParams({ token })}`;
byId("finish").onclick = () => act(async () => {
  await ask("finish", { body: {} });
  byId("verdict").focus();
});
byId("close").onclick = () => act(async () => {
  isClosed = true;
  await ask("close", { body: {} });
  for (const control of document.querySelectorAll("nav, .actions")) control.hidden = true;
  say("The program has stopped. You can close this tab.");
});

async function poll() {
  if (isClosed) return;
  if (known === null) await goTo("card");
  else await ask("status").catch(() => {});
  setTimeout(poll, MILLISECONDS_A_POLL);
}

poll();
