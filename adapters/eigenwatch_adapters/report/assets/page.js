"use strict";

const POLL_SECONDS = 30;

function draw(plot) {
  const { data, layout } = JSON.parse(plot.nextElementSibling.textContent);
  layout.font = { family: getComputedStyle(plot).fontFamily, size: 12, color: "#5b6673" };
  Plotly.newPlot(plot, data, layout, { displayModeBar: false, responsive: true });
  plot.on("plotly_click", ({ points }) => points.forEach((point) => reveal(point.customdata)));
}

// One chart a turn keeps the page responsive. Folded ones wait until they have a size.
async function drawUnfolded() {
  for (const plot of document.querySelectorAll(".plot")) {
    if (!plot.data && !plot.closest("details:not([open])")) {
      draw(plot);
      await new Promise((resume) => setTimeout(resume));
    }
  }
}

function reveal(id) {
  const target = id && document.getElementById(id);
  if (!target) return;
  for (let fold = target; fold; fold = fold.parentElement.closest("details")) fold.open = true;
  target.scrollIntoView({ block: "nearest" });
}

async function reloadOnNews() {
  const response = await fetch("dashboard/version").catch(() => null);
  document.getElementById("offline").hidden = Boolean(response?.ok);
  if (response?.ok && (await response.text()) !== document.body.dataset.version) location.reload();
}

// Choosing another model on the latest day should go on following the latest day.
document.querySelector("form")?.addEventListener("formdata", ({ target, formData }) => {
  if (target.as_of.value === target.as_of.max) formData.delete("as_of");
});
if ("version" in document.body.dataset) setInterval(reloadOnNews, 1000 * POLL_SECONDS);
document.addEventListener("toggle", drawUnfolded, true);
drawUnfolded().then(() => document.body.classList.add("ready"));
