// News for the bidder, whichever lot is on screen.
import { $, linkTo, make } from "./dom.js";
import * as link from "./link.js";
import * as sale from "./sale.js";

const shownFor = 8000;
const most = 3;

const dismiss = (id) => [...$("toasts").children].find((other) => other.dataset.lot === id)?.remove();

export function toast(id, text, tone) {
  const item = Object.assign(make("a", "", text), { href: linkTo(id) });
  Object.assign(item.dataset, { lot: id, tone });
  dismiss(id);
  if ($("toasts").children.length === most) $("toasts").firstChild.remove();
  $("toasts").append(item);
  setTimeout(() => item.remove(), shownFor);
}

function tell(state, text, tone) {
  const known = sale.lots.get(state.lot);
  toast(state.lot, `${text} lot ${state.lot}${known ? `: ${known.title}` : "."}`, tone);
  sale.learn(state);
  if (known && !sale.standing(known)) sale.rewatch(state.lot); // the bid came from another device
}

link.on("outbid", ({ lot }) => tell(lot, "You were outbid on", "bad"));
link.on("won", ({ lot }) => tell(lot, "You won", "good"));
link.on("result", ({ you, lot }) => you?.leading && !you.won && dismiss(lot.lot));
