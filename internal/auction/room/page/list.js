// The catalogue, a page at a time. Only the lots on screen are watched.
import { myLots } from "./bids.js";
import { $, enable, linkTo, make, onPress, showPicture, write } from "./dom.js";
import * as link from "./link.js";
import { formatMoney } from "./money.js";
import * as sale from "./sale.js";
import { count, standingWords, timing } from "./words.js";

const perPage = 24;

const cards = new Map();
let page = 0;
let newest = 0; // names the latest request, so that a slow earlier one is dropped
let timer;

function makeCard(id) {
  const card = {
    picture: make("div", "picture"), number: make("p", "eyebrow"), title: make("h2", ""),
    price: make("span", "card-price"), time: make("span", "card-time"), badge: make("span", "badge"),
  };
  card.title.dir = "auto";
  const body = make("div", "card-body", card.number, card.title, make("p", "card-foot", card.price, " ", card.time));
  card.link = Object.assign(make("a", "card", card.picture, body, card.badge), { href: linkTo(id) });
  card.item = make("li", "", card.link);
  return card;
}

async function fetchPage() {
  const [show, q] = [$("filters").elements.show.value, $("search").value.trim()];
  if (show !== "mine") return link.get("lots", { q, state: show, offset: page * perPage, limit: perPage });
  const found = await Promise.allSettled(myLots().map((lot) => link.get("lots/-", { lot })));
  const lots = found.flatMap(({ value }) => value ?? []).filter((lot) => `${lot.lot} ${lot.title}`.toLowerCase().includes(q.toLowerCase()));
  return { lots: lots.slice(page * perPage, (page + 1) * perPage), total: lots.length };
}

async function load() {
  clearTimeout(timer);
  const request = ++newest;
  const found = await fetchPage().catch(() => null);
  if (request !== newest) return;
  if (!found) {
    write($("count"), "The lots could not be loaded. Trying again…");
    timer = setTimeout(load, 3000);
    return;
  }
  const ids = found.lots.map(({ lot }) => lot);
  sale.watch(ids);
  found.lots.forEach((lot) => sale.learn(lot));
  if (JSON.stringify(ids) !== JSON.stringify([...cards.keys()])) {
    cards.clear();
    for (const id of ids) cards.set(id, makeCard(id));
    $("cards").replaceChildren(...[...cards.values()].map(({ item }) => item));
  }
  const pages = Math.ceil(found.total / perPage);
  write($("count"), found.total ? count(found.total, "lot") : "No lots found");
  write($("page"), `Page ${page + 1} of ${pages.toLocaleString()}`);
  $("pages").hidden = pages < 2 && page === 0;
  enable($("previous"), page > 0);
  enable($("next"), page + 1 < pages);
  render();
}

export function render() {
  $("mine").hidden = sale.bidder === null;
  for (const [id, card] of cards) {
    const lot = sale.lots.get(id);
    if (!lot) continue;
    const { label, text, urgent } = timing(lot);
    const [badge, , tone] = standingWords(lot) ?? [""];
    showPicture(card.picture, lot);
    write(card.number, `Lot ${id} · ${count(lot.bids, "bid")}`);
    write(card.title, lot.title);
    write(card.price, formatMoney(lot.price, lot));
    write(card.time, `${label} ${text}`.trim());
    write(card.badge, badge, tone);
    card.time.classList.toggle("urgent", urgent);
    card.badge.hidden = !badge;
  }
}

// show returns the keyboard, and with it the scroll position, to the lot that was left.
export function show(from) {
  $("list").hidden = false;
  document.title = "Auction room";
  if (from) (cards.get(from)?.link ?? $("list-title")).focus();
  load();
}

export function hide() {
  $("list").hidden = true;
  clearTimeout(timer);
  newest++;
}

function turn(by) {
  page = Math.max(0, page + by);
  $("list-title").focus();
  load();
}

onPress($("previous"), () => turn(-1));
onPress($("next"), () => turn(1));
$("filters").addEventListener("submit", (event) => event.preventDefault());
$("filters").addEventListener("input", () => {
  page = 0;
  clearTimeout(timer);
  timer = setTimeout(load, 200);
});
