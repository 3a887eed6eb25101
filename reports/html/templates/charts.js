// Draws each chart from the JSON inside it, one at a time so that the page stays responsive.
(async () => {
  const config = { responsive: true, displayModeBar: false, showTips: false };
  for (const chart of document.querySelectorAll(".chart")) {
    const { data, layout } = JSON.parse(chart.firstElementChild.textContent);
    await Plotly.newPlot(chart, data, layout, config);
    await new Promise((resolve) => setTimeout(resolve));
  }
  document.documentElement.dataset.charts = "drawn";
})();

// Paper is narrower than the screen, and a view box lets the drawn charts shrink to it.
addEventListener("beforeprint", () => {
  for (const svg of document.querySelectorAll(".chart svg.main-svg")) {
    const [width, height] = ["width", "height"].map((name) => svg.getAttribute(name));
    svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    svg.closest(".chart").style.aspectRatio = `${width} / ${height}`;
  }
  for (const details of document.querySelectorAll("details")) details.open = true;
});
addEventListener("afterprint", () => {
  for (const svg of document.querySelectorAll(".chart svg.main-svg")) {
    svg.removeAttribute("viewBox");
    svg.closest(".chart").style.aspectRatio = "";
  }
});
