// Marking entities. The server says where the words are, and a mark always covers whole ones.

const hueOf = (type) => (210 + 137 * labelNames().indexOf(type)) % 360;

const marker = {
  characters: [], // Python counts code points, where JavaScript's strings count UTF-16 units.
  pieces: [], // A span for each word, and for each gap between two words.
  // The two ends of the selection, as numbers of words. The gap after word 3 is 3.5.
  anchor: null,
  head: null,
  isDragging: false,
  type: null, // What a drag marks.

  open() {
    this.characters = Array.from(card.text);
    this.anchor = this.head = null;
    const bounds = [0, ...card.words.flat(), this.characters.length];
    this.pieces = bounds.slice(1).map((end, i) => ({ start: bounds[i], end, place: (i - 1) / 2 }));
    this.pieces = this.pieces.filter((piece) => piece.start < piece.end);
    const spans = document.createDocumentFragment();
    for (const piece of this.pieces) {
      piece.span = element("span", { place: piece.place }, this.slice(piece.start, piece.end));
      spans.append(piece.span);
    }
    byId("text").replaceChildren(spans);
  },

  slice(start, end) {
    return this.characters.slice(start, end).join("");
  },

  // The start and end of the selected words, or null if there are none.
  selected() {
    if (this.anchor === null) return null;
    const first = Math.ceil(Math.min(this.anchor, this.head));
    const last = Math.floor(Math.max(this.anchor, this.head));
    return first <= last ? [card.words[first][0], card.words[last][1]] : null;
  },

  under([start, end]) {
    return chosen.filter((span) => span[0] < end && span[1] > start);
  },

  // Give the selected words a type. Within one entity, the whole of that entity gets it.
  mark(type, { keepsBounds = true } = {}) {
    this.type = type;
    const range = this.selected();
    if (!range) return say(`Now drag over the words that are ${type}.`);
    const old = this.under(range);
    const isWithin = keepsBounds && old.length === 1 && this.anchor === this.head;
    const [start, end] = isWithin ? old[0] : range;
    chosen = [...chosen.filter((span) => !old.includes(span)), [start, end, type]].sort((a, b) => a[0] - b[0]);
    say(`Marked “${this.slice(start, end)}” as ${type}.`);
  },

  clear(spans) {
    chosen = chosen.filter((span) => !spans.includes(span));
    if (spans.length) say(`Cleared “${this.slice(spans[0][0], spans.at(-1)[1])}”.`);
    drawCard();
  },

  move(step, isExtending) {
    const from = this.head === null ? (step > 0 ? -1 : card.words.length) : this.head;
    const to = step > 0 ? Math.floor(from) + 1 : Math.ceil(from) - 1;
    this.head = Math.max(0, Math.min(to, card.words.length - 1));
    if (!isExtending || this.anchor === null) this.anchor = this.head;
    const range = this.selected();
    say([this.slice(...range), ...this.under(range).map((span) => span[2])].join(", "));
    drawCard();
    this.pieces.find((piece) => piece.place === this.head).span.scrollIntoView({ block: "nearest" });
  },

  draw() {
    const [from, to] = this.selected() ?? [0, 0];
    for (const { start, end, span } of this.pieces) {
      const [entity] = this.under([start, end]);
      span.classList.toggle("entity", Boolean(entity));
      span.classList.toggle("cursor", start >= from && end <= to);
      if (entity) span.style.setProperty("--hue", hueOf(entity[2]));
      if (entity && end >= entity[1]) span.dataset.type = entity[2];
      else delete span.dataset.type;
    }
    const items = chosen.map((span) => {
      const words = `${this.slice(span[0], span[1])}: ${span[2]}`;
      const properties = { className: "small", ariaLabel: `Clear ${words}` };
      const button = element("button", properties, element("bdi", {}, words), " ✕");
      button.onclick = () => {
        this.clear([span]);
        byId("text").focus();
      };
      return element("li", {}, button);
    });
    byId("marked").replaceChildren(...items);
    byId("marked").hidden = !items.length;
  },

  drag(event) {
    if (known?.task !== "ner" || isBusy) return;
    const place = document.elementFromPoint(event.clientX, event.clientY)?.place;
    if (event.type === "pointerdown") {
      this.isDragging = event.button === 0 && place !== undefined;
      if (this.isDragging) this.anchor = place;
    }
    if (!this.isDragging) return;
    this.head = place ?? this.head;
    if (event.type === "pointercancel") this.isDragging = false;
    if (event.type === "pointerup") {
      this.isDragging = false;
      const range = this.selected();
      // A click on an entity only selects it, for a number to change or Delete to clear.
      const isClickOnEntity = range && this.anchor === this.head && this.under(range).length > 0;
      if (range && !isClickOnEntity && this.type !== null) this.mark(this.type, { keepsBounds: false });
      else if (range && this.type === null) byId("search").focus();
    }
    drawCard();
  },
};

for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel"]) {
  document.addEventListener(type, (event) => marker.drag(event));
}
