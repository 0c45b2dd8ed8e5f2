// Describes a report as the browser has laid it out.
(() => {
  const all = (root, selector) => [...root.querySelectorAll(selector)];
  const nearest = (labels, distance) =>
    labels.sort((a, b) => distance(a.getBoundingClientRect()) - distance(b.getBoundingClientRect()))[0].textContent;
  const lines = {};
  const peakLabels = {};
  for (const figure of all(document, "figure")) {
    const paths = all(figure, "path").filter((path) => getComputedStyle(path).stroke !== "none" && path.getTotalLength() > 0);
    lines[figure.id] = paths.length;
    if (paths.length === 0) continue;
    const [path] = paths;
    const peak = Array.from({ length: 500 }, (_, i) => path.getPointAtLength((path.getTotalLength() * i) / 499))
      .reduce((a, b) => (b.y < a.y ? b : a))
      .matrixTransform(path.getScreenCTM());
    peakLabels[figure.id] = {
      x: nearest(all(figure, "text.x"), (box) => Math.abs(box.x + box.width / 2 - peak.x)),
      y: nearest(all(figure, "text.y"), (box) => Math.abs(box.y + box.height / 2 - peak.y)),
    };
  }
  return {
    text: document.body.innerText,
    foreign: all(document, "script, [src], [href]:not([href^='data:'])").length + performance.getEntriesByType("resource").length,
    overflows: document.documentElement.scrollWidth > document.documentElement.clientWidth,
    colours: all(document, "#percentiles path").map((path) => getComputedStyle(path).stroke),
    lines,
    peakLabels,
  };
})();
