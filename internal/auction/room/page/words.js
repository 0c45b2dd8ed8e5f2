// How the page puts a lot's state, a bidder's standing and a bid's result.
import { serverNow, spellDuration } from "./clock.js";
import { formatMoney } from "./money.js";
import { standing } from "./sale.js";

export const count = (n, thing) => `${n.toLocaleString()} ${thing}${n === 1 ? "" : "s"}`;
export const isOver = (lot) => lot.state === "sold" || lot.state === "unsold";

// timing never calls a lot closed by itself: a late bid may have moved its end.
export function timing(lot) {
  const waiting = lot.state === "scheduled";
  if (!waiting && lot.state !== "open") {
    return { label: "", text: { paused: "Paused", sold: "Sold", unsold: "Not sold" }[lot.state], urgent: false };
  }
  const left = Date.parse(waiting ? lot.starts_at : lot.ends_at) - serverNow();
  if (!(left > 0)) return { label: "", text: waiting ? "Opening…" : "Closing…", urgent: !waiting };
  return { label: waiting ? "Opens in" : "Ends in", text: spellDuration(left), urgent: !waiting && left < 60_000 };
}

export function priceLabel(lot) {
  if (lot.state === "sold") return "Sold for";
  if (lot.bids === 0) return "Starting bid";
  return lot.state === "unsold" ? "Highest bid" : "Current bid";
}

// standingWords returns a badge, a sentence and their tone, or null if the bidder has not bid.
export function standingWords(lot) {
  const own = standing(lot);
  if (!own) return null;
  const maximum = own.maximum > 0n ? ` Your maximum is ${formatMoney(own.maximum, lot)}.` : "";
  if (lot.state === "sold" && own.leading) return ["Won", `You won this lot for ${formatMoney(lot.price, lot)}.`, "good"];
  if (lot.state === "sold") return ["Not won", `This lot went to paddle ${lot.leader}.`, "plain"];
  if (lot.state === "unsold") return ["Not won", "This lot was not sold.", "plain"];
  if (!own.leading) return maximum ? ["Outbid", `You have been outbid.${maximum}`, "bad"] : ["Voided", "The auctioneer voided your bid.", "plain"];
  if (lot.has_reserve && !lot.reserve_met) return ["Below reserve", `You lead, but the reserve is not met.${maximum}`, "wait"];
  return ["Leading", `You are leading.${maximum}`, "good"];
}

const refusals = {
  too_low: "the price had already moved past it.",
  not_higher: "it is not above your present maximum.",
  already_leading: "you are already leading.",
  unavailable: "buy-now is no longer offered.",
  not_open: "the lot has not opened yet.",
  closed: "the lot had closed.",
  paused: "the lot is paused.",
};

// resultWords returns a sentence and its tone.
export function resultWords({ result, error }, amount) {
  if (result === "leading") return [`Your bid of ${amount} was accepted.`, "plain"];
  if (result === "outbid") return [`Your bid of ${amount} was accepted, but an earlier maximum is at least as high.`, "plain"];
  if (result === "sold") return ["Your purchase is confirmed.", "plain"];
  return [`Your bid of ${amount} was not placed: ${refusals[result] ?? `${error ?? result}.`}`, "bad"];
}

export function pendingWords({ state }, amount) {
  if (state === "sending") return [`Sending your bid of ${amount}…`, "plain"];
  if (state === "waiting") return [`Your bid of ${amount} is not placed yet. Trying again…`, "wait"];
  return [`Your bid of ${amount} is unconfirmed. We keep asking, and it cannot count twice.`, "wait"];
}
