for (const chart of document.querySelectorAll("[data-curve]")) {
  const curve = JSON.parse(chart.dataset.curve);
  const total = curve[0][1];
  const slider = chart.querySelector("input");
  const marker = chart.querySelector(".marker");
  const line = chart.querySelector(".curve");
  const percent = (share) => `${(100 * share).toFixed(1)}%`;
  const show = () => {
    const [threshold, answered, right] = curve[slider.valueAsNumber];
    const point = line.points.getItem(slider.valueAsNumber);
    marker.setAttribute("cx", point.x);
    marker.setAttribute("cy", point.y);
    const text =
      `At a threshold of ${threshold.toFixed(threshold > 0.99 ? 5 : 3)} it answers ` +
      `${percent(answered / total)} at ${percent(right / answered)} precision: ` +
      `${answered - right} wrong, and ${total - answered} left for a person.`;
    chart.querySelector("output").textContent = text;
    slider.setAttribute("aria-valuetext", text);
  };
  slider.addEventListener("input", show);
  show();
}
