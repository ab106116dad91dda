const percent = (share) => `${(100 * share).toFixed(1)}%`;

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

for (const chart of document.querySelectorAll("[data-curve]")) {
  const curve = JSON.parse(chart.dataset.curve);
  const total = Number(chart.dataset.total);
  followSlider(chart, (step) => {
    const [threshold, answered, right] = curve[step];
    return (
      `At a threshold of ${threshold.toFixed(threshold > 0.99 ? 5 : 3)} it answers ` +
      `${percent(answered / total)} at ${percent(right / answered)} precision: ` +
      `${answered - right} wrong, and ${total - answered} left for a person.`
    );
  });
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
