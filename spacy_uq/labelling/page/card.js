// The text that is being labelled.

const NUMBER_KEYS = 9;
let card = null;
let chosen = []; // The labels, or the entities as [start, end, type], that Accept would give.
let choices = []; // The labels that have a number key.
let isUntouched = true;
let lacksHints = true; // Whether the card came before the model was ready.

// This tab's own changes, so that Undo never takes back another tab's. They outlast a reload.
const changes = {
  all: () => JSON.parse(sessionStorage.getItem(token) ?? "[]"),
  keep: (list) => sessionStorage.setItem(token, JSON.stringify(list.slice(-200))),
};

const isEditing = () => card.answer !== null;

function whyThisText() {
  if (isEditing()) return card.answer === "skip" ? "You skipped it. Esc goes back." : "You are changing its answer. Esc goes back.";
  if (!card.is_random) return "Chosen because it will teach the model most.";
  const again = card.is_repeat ? "You have seen it before, and it was drawn again. " : "";
  return `${again}The promise rests on these, so nothing is preselected, and a skip counts as a mistake.`;
}

function showCard(reply) {
  card = reply.card;
  byId("card").hidden = !card;
  warn("nothing", card ? "" : `${reply.why} Press F to finish, or U to undo.`);
  if (!card) return byId("nothing").focus();
  chosen = Array.isArray(card.answer) ? card.answer : (card.suggestion ?? []);
  choices = [];
  isUntouched = true;
  lacksHints = !known.has_hints;
  write("kind", card.is_random ? "Random" : "Picked");
  byId("kind").classList.toggle("random", card.is_random);
  write("why", whyThisText());
  byId("text").classList.toggle("words", known.task === "ner");
  if (known.task === "ner") marker.open();
  else byId("text").textContent = card.text;
  byId("text").scrollTop = 0;
  drawCard();
  // Moving the focus has a screen reader read the new text, and takes Enter away from any button.
  byId("text").blur();
  byId("text").focus({ preventScroll: true });
}

// While a text is shown, labels are only added to the end, so no number changes its meaning.
function drawCard() {
  const names = labelNames();
  const isNer = known.task === "ner";
  if (isNer && !names.includes(marker.type)) marker.type = names[0] ?? null;
  const pressed = isNer ? [marker.type] : chosen;
  const offered = isNer || names.length <= NUMBER_KEYS ? names.slice(0, NUMBER_KEYS) : card.shortlist;
  choices = [...new Set([...choices, ...offered, ...pressed])].filter((name) => name !== null);
  const focused = [...byId("choices").children].indexOf(document.activeElement);
  const buttons = choices.map((name, i) => {
    const key = i < NUMBER_KEYS && element("kbd", {}, String(i + 1));
    const swatch = isNer && element("span", { className: "swatch" });
    if (swatch) swatch.style.setProperty("--hue", hueOf(name));
    const title = known.labels.find((label) => label.name === name)?.description ?? "";
    const properties = { ariaPressed: String(pressed.includes(name)), title };
    const button = element("button", properties, key, element("bdi", {}, name), swatch);
    button.onclick = (event) => {
      if (event.detail > 1 && known.task === "textcat") return; // A double click would label two texts.
      if (event.detail) byId("text").focus({ preventScroll: true });
      act(() => choose(name));
    };
    return button;
  });
  byId("choices").replaceChildren(...buttons);
  buttons[focused]?.focus();
  byId("none").hidden = known.task === "textcat";
  byId("entity-keys").hidden = !isNer;
  byId("accept").disabled = !canAccept();
  byId("undo").disabled = !changes.all().length;
  if (isNer) marker.draw();
}

// Enter gives an empty answer only to a picked text, for which the model suggested one.
function canAccept() {
  return chosen.length > 0 || (known.task !== "textcat" && !card.is_random && card.suggestion !== null);
}

async function choose(name) {
  isUntouched = false;
  if (known.task === "textcat") return submit([name]);
  if (known.task === "ner") marker.mark(name);
  else chosen = chosen.includes(name) ? chosen.filter((other) => other !== name) : [...chosen, name];
  drawCard();
}

async function accept() {
  if (canAccept()) return submit(chosen);
  const none = known.task === "textcat" ? "" : " If there is none, press 0.";
  say(`${known.task === "ner" ? "Mark the entities" : "Choose a label"} first.${none}`, true);
}

function inWords(answer) {
  if (answer === "skip") return "Skipped.";
  if (known.task === "ner") return `Saved with ${answer.length} ${answer.length === 1 ? "entity" : "entities"}.`;
  return `Saved as ${answer.join(", ") || "having no label"}.`;
}

async function change(key, was, answer) {
  try {
    return await ask("answer", { body: { key, was, answer } });
  } catch (error) {
    if (error.isConflict) showCard(await ask("next"));
    throw error;
  }
}

async function submit(answer) {
  const { key, answer: was } = card;
  const reply = await change(key, was, answer);
  if (reply.is_changed) changes.keep([...changes.all(), { key, was, answer }]);
  say(inWords(answer));
  showCard(reply);
  if (was !== null) await showView("given");
}

async function undo() {
  const list = changes.all();
  const last = list.pop();
  if (!last) return say("This tab has nothing to undo. Press L to change an earlier label.", true);
  try {
    const reply = await change(last.key, last.answer, last.was);
    changes.keep(list);
    showCard(reply);
    say("Undone.");
  } catch (error) {
    if (error.isConflict) changes.keep(list);
    throw error;
  }
}

// Show the model's shortlist as soon as there is one, unless the user has begun on this text.
function showFirstHints() {
  const isIdle = card && isUntouched && !isEditing() && document.activeElement === byId("text");
  const needsShortlist = known.task !== "ner" && known.labels.length > NUMBER_KEYS;
  if (!isIdle || !needsShortlist || !lacksHints || !known.has_hints) return;
  lacksHints = false;
  ask("next").then((reply) => {
    if (!isUntouched || reply.card?.key !== card?.key) return;
    card.shortlist = reply.card.shortlist;
    drawCard();
  }, () => {});
}

// Returns whether the key meant something.
function onCardKey(event) {
  const key = event.key.toLowerCase();
  if (key === "u") return act(undo);
  if (!card) return false;
  // On some keyboards the digits need Shift, so go by the key's place as well.
  const digit = /^\d$/.test(key) ? key : key !== "/" && event.code.match(/^Digit(\d)$/)?.[1];
  if (digit && choices[digit - 1] !== undefined) return act(() => choose(choices[digit - 1]));
  if (digit === "0" && known.task !== "textcat") return act(() => submit([]));
  if (key === "enter" && !event.target.closest("button, a")) return act(accept);
  if (key === "s") return act(() => submit("skip"));
  if (key === "/") byId("search").focus();
  else if (known.task !== "ner" || isBusy) return false;
  else if (key === "arrowleft" || key === "arrowright") {
    const isForward = (key === "arrowright") === (getComputedStyle(byId("text")).direction === "ltr");
    marker.move(isForward ? 1 : -1, event.shiftKey);
  } else if ((key === "delete" || key === "backspace") && marker.selected()) {
    marker.clear(marker.under(marker.selected()));
  } else return false;
  return true;
}

for (const [id, action] of Object.entries({ accept, undo, none: () => submit([]), skip: () => submit("skip") })) {
  byId(id).onclick = (event) => event.detail > 1 || act(action);
}
