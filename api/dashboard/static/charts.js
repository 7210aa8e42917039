// Draw each `data-chart` with plotly, in the dashboard's own style.

const axis = {
  automargin: true,
  fixedrange: true,
  gridcolor: "#e9edf2",
  zerolinecolor: "#b4bfcc",
  ticklabelstandoff: 6,
  title: { standoff: 10 },
};
const template = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12.5, color: "#566373" },
    margin: { l: 8, r: 8, t: 8, b: 8 },
    legend: { orientation: "h", x: 1, xanchor: "right", y: 1.02, yanchor: "bottom", traceorder: "normal" },
    hoverlabel: { bgcolor: "#16202c", bordercolor: "#16202c", font: { color: "#fff" } },
    xaxis: axis,
    yaxis: axis,
  },
};

async function draw(chart) {
  const { data, layout } = JSON.parse(chart.dataset.chart);
  await Plotly.newPlot(chart, data, { ...layout, template }, { displayModeBar: false, responsive: true });
  chart.classList.add("drawn");
}

/** Settles once the page's charts are drawn. */
export const drawn = Promise.all([...document.querySelectorAll("[data-chart]")].map(draw));

addEventListener("swapped", ({ target, detail: old }) => {
  old.querySelectorAll("[data-chart]").forEach((chart) => Plotly.purge(chart));
  target.querySelectorAll("[data-chart]").forEach(draw);
});
