// The second view: the labels given so far, and the labels' names.

let listHasDoubts = false;
let listsAsked = 0;
let namesShown = "";
let beingRenamed = null;

async function listRows() {
  const turn = ++listsAsked;
  const list = await ask("entries", { query: { search: byId("filter").value } });
  if (turn !== listsAsked) return;
  listHasDoubts = list.has_doubts;
  const focused = document.activeElement.entryKey;
  byId("rows").replaceChildren(...list.rows.map(rowItem));
  [...byId("rows").querySelectorAll("button")].find((button) => button.entryKey === focused)?.focus();
  const some = list.rows.length < list.total ? `The first ${list.rows.length} of ` : "";
  const order = list.has_doubts ? "Likely mistakes among the picked rows come first." : "Looking for likely mistakes…";
  write("listed", `${some}${number(list.total)} ${list.total === 1 ? "text" : "texts"}. ${order}`);
}

function rowItem(row) {
  const shown = (words) => element("b", {}, element("bdi", {}, words || "none"));
  const badge = element("span", { className: `badge${row.is_random ? " random" : ""}` }, row.is_random ? "Random" : "Picked");
  const doubt = "doubt" in row && element("span", { className: "doubt" }, " · The model would say ", shown(row.doubt));
  const about = element("div", { className: "soft" }, badge, row.given === null ? "Skipped" : shown(row.given), doubt);
  const button = element("button", { className: "small", entryKey: row.key, ariaLabel: `Change the answer to: ${row.text}` }, "Change");
  button.onclick = () => act(async () => {
    const reply = await ask("entry", { query: { key: row.key } });
    reveal("card");
    showCard(reply);
  });
  const text = element("div", { className: "text", dir: "auto" }, row.text);
  return element("li", { className: "line" }, element("div", {}, text, about), button);
}

function listNames() {
  if (namesShown === (namesShown = JSON.stringify(known.labels))) return;
  const items = known.labels.map(({ name, count }) => {
    const button = (verb, onclick) => element("button", { className: "small", ariaLabel: `${verb} ${name}`, onclick }, verb);
    const remove = () => act(() => changeNames("labels/remove", { name }, `Removed ${name}.`));
    const about = element("div", {}, element("bdi", {}, name), element("span", { className: "soft" }, ` ${number(count)}`));
    return element("li", { className: "line" }, about, !count && button("Remove", remove), button("Rename", () => startRenaming(name)));
  });
  byId("names").replaceChildren(...items);
}

async function changeNames(path, body, done) {
  await ask(path, { body });
  changes.keep([]); // They may speak of a name that is gone.
  say(done);
  await showView("given");
}

const mergesInto = () => labelNames().find((name) => name === byId("new-name").value.trim() && name !== beingRenamed);

function describeRenaming() {
  const other = mergesInto();
  write("rename-button", other ? "Merge" : "Rename");
  write("renaming-note", other ? `Its texts will have the label “${other}”. This cannot be undone.` : "To merge it into another label, type that label's name.");
}

function startRenaming(name) {
  beingRenamed = byId("new-name").value = name;
  write("renaming-title", `Rename “${name}”`);
  byId("other-names").replaceChildren(...labelNames().map((value) => element("option", { value })));
  describeRenaming();
  byId("renaming").showModal();
  byId("new-name").select();
}

byId("new-name").oninput = describeRenaming;
byId("keep-name").onclick = () => byId("renaming").close();
byId("rename").onsubmit = (event) => {
  event.preventDefault();
  const body = { name: beingRenamed, to: byId("new-name").value.trim(), merge: Boolean(mergesInto()) };
  byId("renaming").close();
  act(() => changeNames("labels/rename", body, `${body.name} is now ${body.to}.`));
};
byId("add-label").onsubmit = (event) => {
  event.preventDefault();
  act(async () => {
    const { name } = await ask("labels/add", { body: { name: byId("new-label").value } });
    byId("new-label").value = "";
    say(`The label ${name} is ready.`);
    await ask("doubts", { body: {} });
  });
};
byId("filter").oninput = () => listRows().catch(() => {});
