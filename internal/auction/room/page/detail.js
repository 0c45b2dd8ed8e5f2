// One lot, and the controls for bidding on it.
import { onSettled, pending } from "./bids.js";
import { spellDate, spellDuration } from "./clock.js";
import { askToConfirm, renderConfirm } from "./confirm.js";
import { $, enable, onPress, showPicture, write } from "./dom.js";
import { followHistory, renderHistory } from "./history.js";
import * as link from "./link.js";
import { formatMoney, parseMoney } from "./money.js";
import * as sale from "./sale.js";
import { toast } from "./toasts.js";
import { count, isOver, pendingWords, priceLabel, resultWords, standingWords, timing } from "./words.js";

const speakEvery = 5000;

let id, settled, needsFocus;
let spokenAt = -Infinity;

const current = () => sale.lots.get(id);
// A lot that starts at nothing still needs a bid of something.
const nextBid = (lot) => lot.minimum || 1n;

export function show(lot) {
  [id, settled, needsFocus] = [lot, null, true];
  $("detail").hidden = false;
  $("amount").value = "";
  complain("");
  write($("missing"), "Loading…");
  followHistory(id);
  sale.watch([id]);
  scrollTo(0, 0);
  render();
}

export function hide() {
  id = null;
  $("detail").hidden = true;
  $("confirm").close();
  followHistory(null);
}

export function render() {
  const lot = current();
  $("lot").hidden = !lot;
  $("missing").hidden = Boolean(lot);
  if (!lot) return;
  if (needsFocus) $("title").focus({ preventScroll: true });
  needsFocus = false;
  document.title = `${formatMoney(lot.price, lot)} · ${lot.title}`;
  showPicture($("picture"), lot);
  write($("number"), `Lot ${lot.lot}`);
  write($("title"), lot.title);
  write($("description"), lot.description);
  renderFigures(lot);
  renderControls(lot);
  renderConfirm(lot);
  renderHistory(lot);
}

function renderFigures(lot) {
  const { label, text, urgent } = timing(lot);
  const price = formatMoney(lot.price, lot);
  const reserve = !lot.has_reserve ? "No reserve" : lot.reserve_met ? "Reserve met" : "Reserve not met";
  write($("price-label"), priceLabel(lot));
  write($("price"), price);
  write($("time-label"), label || "Status");
  write($("time"), text);
  $("time").classList.toggle("urgent", urgent);
  write($("facts"), `${count(lot.bids, "bid")} · ${reserve}`);
  write($("ends"), lot.state === "paused" ? "" : spellDate(lot.state === "scheduled" ? lot.starts_at : lot.ends_at));

  // A screen reader hears the newest price now and then, not every bid.
  const spoken = `${priceLabel(lot)} ${price}. ${label ? (urgent ? "Under a minute left." : "") : text}`;
  if (spoken !== $("spoken").textContent && performance.now() - spokenAt > speakEvery) {
    spokenAt = performance.now();
    write($("spoken"), spoken);
  }
}

function renderControls(lot) {
  const money = (amount) => formatMoney(BigInt(amount), lot);
  const [, standing, tone] = standingWords(lot) ?? ["", ""];
  write($("standing"), standing, tone);

  const [bid, own] = [pending(id), sale.standing(lot)];
  const ready = sale.canBid() && lot.state === "open" && !bid;
  $("actions").hidden = isOver(lot) || !sale.hasToken();
  write($("quick"), own?.leading ? "Yours is the highest bid" : `Bid ${money(nextBid(lot))}`);
  write($("buy"), `Buy now for ${money(lot.buy_now)}`);
  $("buy").hidden = lot.buy_now === 0n;
  $("amount").placeholder = own?.leading ? `More than ${money(own.maximum)}` : `${money(nextBid(lot))} or more`;
  enable($("quick"), ready && !own?.leading);
  enable($("review"), ready);
  enable($("buy"), ready);

  const outcome = bid ? pendingWords(bid, money(bid.amount)) : settled ? resultWords(settled.answer, money(settled.amount)) : [""];
  write($("outcome"), ...outcome);
  const soft = lot.soft_close_ms > 0 ? `A late bid keeps the lot open for another ${spellDuration(lot.soft_close_ms).replace(/^0m | 00.$/, "")}.` : "";
  write($("note"), isOver(lot) ? "" : sale.hasToken() ? soft : `To bid, open the personal link that you were sent. ${soft}`);
}

function complain(text) {
  write($("amount-error"), text);
  $("amount").ariaInvalid = String(Boolean(text));
  if (text) $("amount").focus();
}

function review() {
  const lot = current();
  const own = sale.standing(lot);
  let amount;
  try {
    amount = parseMoney($("amount").value, lot);
  } catch (error) {
    return complain(error.message);
  }
  if (own?.leading && amount <= own.maximum) return complain(`Your maximum is already ${formatMoney(own.maximum, lot)}.`);
  if (!own?.leading && amount < nextBid(lot)) return complain(`The least that you can bid is ${formatMoney(nextBid(lot), lot)}.`);
  askToConfirm(lot, "max", amount);
}

onPress($("quick"), () => askToConfirm(current(), "max", nextBid(current())));
onPress($("buy"), () => askToConfirm(current(), "buy", current().buy_now));
onPress($("review"), review); // Enter in the field presses it too
$("amount").addEventListener("input", () => complain(""));

onSettled((bid, answer) => {
  if (bid.lot === id) settled = { answer, amount: bid.amount };
  else toast(bid.lot, `Your bid on lot ${bid.lot} was ${answer.seq ? "accepted" : "not placed"}.`, "plain");
});
link.on("outbid", ({ lot }) => {
  if (lot.lot === id) settled = null;
});
link.on("error", ({ result }) => result === "no_such_lot" && write($("missing"), "There is no lot with this number."));
