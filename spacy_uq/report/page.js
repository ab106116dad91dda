const percent = (share) => `${(100 * share).toFixed(1)}%`;
const level = (threshold) => threshold.toFixed(threshold > 0.99 ? 5 : 3);

// `describe` takes the slider's position, and returns the sentence for it.
function followSlider(chart, describe) {
  const slider = chart.querySelector("input");
  const marker = chart.querySelector(".marker");
  const line = chart.querySelector(".curve");
  const show = () => {
    const point = line.points.getItem(slider.valueAsNumber);
    marker.setAttribute("cx", point.x);
    marker.setAttribute("cy", point.y);
    const text = describe(slider.valueAsNumber);
    chart.querySelector("output").textContent = text;
    slider.setAttribute("aria-valuetext", text);
  };
  slider.addEventListener("input", show);
  show();
}

// Marks the point of the curve at which wrong answers and reviews cost least together.
function followCosts(panel, chart, curve, total) {
  const [wrong, review] = panel.querySelectorAll("input");
  const [output, button] = panel.querySelectorAll("output, button");
  const mark = chart.querySelector(".cheapest");
  const slider = chart.querySelector("input");
  const cost = (answered, right) =>
    (answered - right) * wrong.valueAsNumber + (total - answered) * review.valueAsNumber;
  const perHundred = (amount) =>
    ((100 * amount) / total).toLocaleString("en", { maximumSignificantDigits: 3 });
  let step = -1; // This stands for answering nothing, which is not on the curve.

  const show = () => {
    const isValid = wrong.validity.valid && review.validity.valid;
    mark.setAttribute("visibility", isValid ? "visible" : "hidden");
    button.disabled = true;
    if (!isValid) {
      output.textContent = "Give two costs, each of 0 or more.";
      return;
    }
    const costs = curve.map(([, answered, right]) => cost(answered, right));
    const least = Math.min(...costs, cost(0, 0));
    step = costs.lastIndexOf(least); // Of equal costs, take the one with the fewest wrong answers.
    const x = step < 0 ? panel.dataset.noneAt : chart.querySelector(".curve").points.getItem(step).x;
    mark.setAttribute("transform", `translate(${x})`);
    button.disabled = step < 0;
    let best = "It is cheapest to review everything.";
    if (step >= 0) {
      const [threshold, answered, right] = curve[step];
      best =
        `The cheapest threshold is ${level(threshold)}, which would answer ` +
        `${percent(answered / total)} at ${percent(right / answered)} precision.`;
    }
    output.textContent =
      `${best} That costs ${perHundred(least)} for every 100 ${panel.dataset.unit}, against ` +
      `${perHundred(cost(...JSON.parse(panel.dataset.asSet)))} as the model is set` +
      (step < 0 ? "." : `, and ${perHundred(cost(0, 0))} to review them all.`);
  };
  panel.addEventListener("input", show);
  button.addEventListener("click", () => {
    slider.value = step;
    slider.dispatchEvent(new Event("input"));
  });
  show();
}

for (const chart of document.querySelectorAll("[data-curve]")) {
  const curve = JSON.parse(chart.dataset.curve);
  const total = Number(chart.dataset.total);
  followSlider(chart, (step) => {
    const [threshold, answered, right] = curve[step];
    return (
      `At a threshold of ${level(threshold)} it answers ` +
      `${percent(answered / total)} at ${percent(right / answered)} precision: ` +
      `${answered - right} wrong, and ${total - answered} left for a person.`
    );
  });
  followCosts(chart.nextElementSibling, chart, curve, total);
}

for (const chart of document.querySelectorAll("[data-redaction]")) {
  const curve = JSON.parse(chart.dataset.redaction);
  followSlider(chart, (step) => {
    for (const word of chart.querySelectorAll("[data-step]")) {
      word.classList.toggle("hidden", Number(word.dataset.step) <= step);
    }
    const [hidden, total, others, docs] = curve[step];
    return (
      `It hides ${percent(hidden / total)} of the mentions and ${percent(others)} of the other ` +
      `words: ${total - hidden} leak, and ${percent(docs)} of the texts have no leak.`
    );
  });
}

for (const chart of document.querySelectorAll("[data-band]")) {
  const band = JSON.parse(chart.dataset.band);
  followSlider(chart, (step) => {
    const [row, share, low, high] = band[step];
    return `After ${row} reviewed rows: ${percent(share)}, between ${percent(low)} and ${percent(high)}.`;
  });
}
