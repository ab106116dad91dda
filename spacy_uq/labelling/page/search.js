// The box that searches the labels, and adds new ones.

const search = {
  matches: [], // Each has a `name`, and `isNew` if it is no label yet.
  at: 0,

  update() {
    const typed = byId("search").value.trim();
    const plain = (text) => text.toLowerCase().replace(/[\s_-]+/g, " ");
    const wanted = plain(typed);
    const rank = ({ name }) => {
      if (name === typed) return 0;
      if (plain(name) === wanted) return 1;
      if (plain(name).startsWith(wanted)) return 2;
      return plain(name).includes(wanted) ? 3 : 4;
    };
    const fits = (label) => wanted.split(" ").every((word) => plain(`${label.name} ${label.description}`).includes(word));
    this.matches = known.labels.filter(fits).sort((a, b) => rank(a) - rank(b));
    if (typed && !this.matches.some((label) => rank(label) <= 1)) this.matches.push({ name: typed, isNew: true });
    // With nothing typed, no label is highlighted, so Enter cannot give one by accident.
    this.at = typed ? 0 : -1;
    this.draw();
  },

  draw() {
    const options = this.matches.map((label, i) => {
      const properties = { id: `match-${i}`, role: "option", ariaSelected: String(i === this.at) };
      const note = label.description && element("span", { className: "soft" }, ` ${label.description}`);
      const name = label.isNew ? `Add the label “${label.name}”` : label.name;
      const option = element("li", properties, element("bdi", {}, name), note);
      option.onmousedown = (event) => event.preventDefault(); // The box keeps the focus.
      option.onclick = () => this.take(label);
      return option;
    });
    byId("matches").replaceChildren(...options);
    byId("matches").hidden = !options.length;
    byId("search").ariaExpanded = String(options.length > 0);
    byId("search").setAttribute("aria-activedescendant", options[this.at]?.id ?? "");
    options[this.at]?.scrollIntoView({ block: "nearest" });
  },

  take(label) {
    act(async () => {
      const { name } = label.isNew ? await ask("labels/add", { body: { name: label.name } }) : label;
      byId("search").value = "";
      byId("text").focus();
      await choose(name);
    });
  },

  onKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (step) {
      this.at = Math.max(0, Math.min(this.at + step, this.matches.length - 1));
      this.draw();
    } else if (event.key === "Enter") {
      if (this.matches[this.at]) this.take(this.matches[this.at]);
    } else if (event.key === "Escape") {
      byId("search").value = "";
      byId("text").focus();
    } else {
      return;
    }
    event.preventDefault();
    event.stopPropagation();
  },
};

byId("search").oninput = byId("search").onfocus = () => search.update();
byId("search").onkeydown = (event) => search.onKey(event);
byId("search").onblur = () => {
  search.matches = [];
  search.draw();
};
