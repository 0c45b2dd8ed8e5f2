// A lot's history. It is fetched once and then continued from updates: thousands of watchers must
// not each ask again after every bid.
import { drawChart } from "./chart.js";
import { spellTime } from "./clock.js";
import { $, make } from "./dom.js";
import * as link from "./link.js";
import { formatMoney } from "./money.js";
import * as sale from "./sale.js";
import { count, isOver } from "./words.js";

const kept = 100;
const names = { opened: "Bidding opened", closed: "Bidding closed", paused: "Paused", resumed: "Resumed", extended: "Extended", voided: "A bid was voided" };

let id, last, drawn, timer;
let events = [];

async function load() {
  clearTimeout(timer);
  const asked = id;
  const found = id && (await link.get("lots/-/history", { lot: id, limit: kept }).catch(() => null));
  if (!id || asked !== id) return;
  if (!found) {
    timer = setTimeout(load, 5000 + 5000 * Math.random());
    return;
  }
  const upTo = found.events.at(-1)?.seq ?? 0;
  events = [...found.events, ...events.filter(({ seq }) => seq > upTo)];
  sale.changed();
}

export function followHistory(lot) {
  [id, last, events] = [lot, sale.lots.get(lot), []];
  load();
}

// An update does not say who bid, only who leads now.
function record(lot) {
  if (lot?.lot !== id || !lot) return;
  const before = last;
  last = lot;
  if (!before || lot.seq === before.seq) return;
  const { seq, at, price, leader } = lot;
  const bids = lot.bids - before.bids;
  if (bids < 0 || price < before.price || seq < before.seq) {
    events = events.filter((event) => event.seq <= seq);
    sale.rewatch(id); // a void changes what came before, and perhaps the bidder's maximum
    load();
  } else if (seq > (events.at(-1)?.seq ?? 0)) {
    const type = isOver(lot) ? "closed" : { paused: "paused", open: before.state === "paused" ? "resumed" : "opened" }[lot.state];
    events = events.slice(1 - kept);
    if (bids > 0) events.push({ seq, at, price, leader, bids, type: "bid", paddle: leader === before.leader ? 0 : leader });
    if (lot.state !== before.state) events.push({ seq, at, type });
  }
}

function describe({ paddle, leader, voided, bids = 1 }, own) {
  const name = (n) => (n === own ? "You" : `Paddle ${n}`);
  if (voided) return `${name(paddle)} bid; voided`;
  if (bids > 1) return `${name(leader)} led after ${count(bids, "more bid")}`;
  if (paddle === leader) return `${name(leader)} bid`;
  return `${name(leader)} kept the lead${paddle ? ` against ${name(paddle).toLowerCase()}` : ""}`;
}

function row(event, lot, own) {
  const bid = event.type === "bid";
  const paddle = make("span", bid && event.leader === own ? "paddle own" : "paddle", bid ? String(event.leader) : "·");
  paddle.ariaHidden = "true";
  const what = make("span", "what", bid ? describe(event, own) : names[event.type], make("time", "", spellTime(event.at)));
  return make("li", event.voided ? "voided" : "", paddle, what, bid ? make("strong", "", formatMoney(event.price, lot)) : "");
}

export function renderHistory(lot) {
  const own = sale.standing(lot)?.paddle ?? -1;
  if (drawn?.events === events && drawn.own === own) return;
  drawn = { events, own };
  $("no-bids").hidden = lot.bids > 0;
  $("events").replaceChildren(...events.filter(({ type }) => type !== "listed").map((event) => row(event, lot, own)).reverse());
  drawChart(events.filter(({ type, voided }) => type === "bid" && !voided), lot);
}

sale.onChange(record);
link.on("up", load);
