// Chooses the view from the address, and redraws it.
import * as detail from "./detail.js";
import { $, linkTo, write } from "./dom.js";
import * as link from "./link.js";
import * as list from "./list.js";
import * as sale from "./sale.js";

const tickEvery = 250;

let shown; // a lot's number, or null for the list
let wasDown = false;
let queued = false;

function route() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const lot = fragment.get("lot") || null;
  if (fragment.has("token")) {
    sale.signIn(fragment.get("token").trim());
    // An address that is copied to share a lot must not give the token away.
    history.replaceState(null, "", lot ? linkTo(lot) : location.pathname);
  }
  if (lot === shown) return;
  detail.hide();
  list.hide();
  if (lot) detail.show(lot);
  else list.show(shown);
  shown = lot;
}

function render() {
  queued = false;
  const state = link.live ? "Live" : wasDown ? "Reconnecting" : "Connecting";
  write($("connection"), state);
  $("connection").dataset.state = state.toLowerCase();
  write($("who"), sale.bidder ?? (sale.hasToken() && !sale.refusal ? "" : "Watching"));
  const banner = state === "Reconnecting" ? "The connection is lost, so prices may be out of date."
    : sale.refusal && `You can watch, but your link does not let you bid: ${sale.refusal}. Ask for a new one.`;
  write($("banner"), banner);
  $("banner").hidden = !banner;
  (shown ? detail : list).render();
}

sale.onChange(() => {
  if (!queued) requestAnimationFrame(render);
  queued = true;
});
link.on("down", () => (wasDown = true));
addEventListener("hashchange", route);
setInterval(render, tickEvery);
route();
link.connect();
