// The price after each bid, as steps of equal width.
import { spellTime } from "./clock.js";
import { $, make } from "./dom.js";
import { formatMoney } from "./money.js";

export function drawChart(bids, lot) {
  $("chart").hidden = bids.length < 2;
  if (bids.length < 2) return;
  const prices = bids.map(({ price }) => price);
  const low = prices.reduce((a, b) => (a < b ? a : b));
  const high = prices.reduce((a, b) => (a > b ? a : b));
  const y = (price) => 1000n - ((price - low) * 1000n) / (high - low || 1n);
  const steps = prices.map((price, i) => `V${y(price)}H${Math.round((1000 * (i + 1)) / prices.length)}`);
  const line = `M0 ${y(prices[0])}${steps.join("")}`;
  $("chart-line").setAttribute("d", line);
  $("chart-area").setAttribute("d", `${line}V1000H0Z`);
  $("chart-dot").setAttribute("d", `M1000 ${y(prices.at(-1))}h0`);

  const label = (text) => make("span", "", text);
  $("chart-prices").replaceChildren(label(high > low ? formatMoney(high, lot) : ""), label(formatMoney(low, lot)));
  $("chart-times").replaceChildren(label(spellTime(bids[0].at)), label(spellTime(bids.at(-1).at)));
  $("chart").ariaLabel = `The price went from ${formatMoney(prices[0], lot)} to ${formatMoney(prices.at(-1), lot)}.`;
}
