// The last step of every bid. Its amount is fixed when the dialog opens, whatever the price does.
import { place } from "./bids.js";
import { $, enable, onPress, write } from "./dom.js";
import { formatMoney } from "./money.js";
import * as sale from "./sale.js";

let offer;

export function askToConfirm(lot, kind, amount) {
  offer = { id: lot.lot, kind, amount };
  const [title, text] =
    kind === "buy" ? ["Buy now for", "This ends the auction for the lot."]
    : amount > lot.minimum ? ["Bid up to", "You pay only what it takes to lead, and never more than this."]
    : ["Bid", "You never pay more than this."];
  write($("confirm-title"), title);
  write($("confirm-amount"), formatMoney(amount, lot));
  write($("confirm-lot"), lot.title);
  write($("confirm-text"), `${text} You cannot take it back.`);
  $("confirm").showModal();
  renderConfirm(lot);
}

function obstacle(lot) {
  if (!sale.canBid()) return "There is no connection at the moment.";
  if (lot.state !== "open") return "This lot is not taking bids.";
  if (offer.kind === "buy") return lot.buy_now === offer.amount ? "" : "Buy-now is no longer offered at this price.";
  const tooLow = offer.amount < lot.minimum && !sale.standing(lot)?.leading;
  return tooLow ? `Somebody was quicker. The next bid is ${formatMoney(lot.minimum, lot)}.` : "";
}

export function renderConfirm(lot) {
  if (!$("confirm").open) return;
  const warning = obstacle(lot);
  write($("confirm-warning"), warning);
  enable($("confirm-yes"), !warning);
}

onPress($("confirm-yes"), () => {
  $("confirm").close();
  $("amount").value = "";
  place(offer.id, offer.kind, offer.amount);
});
