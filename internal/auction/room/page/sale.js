// What the page knows: the bidder, the lots on screen, and the bidder's part in each.
import { shelf } from "./dom.js";
import * as link from "./link.js";

const helloTag = 1;
const savedToken = shelf("sessionStorage", "token"); // so each window can be another bidder
const listeners = [];
const parts = new Map();
let token = savedToken.get();
let watched = new Set();

export const lots = new Map();
export let bidder = null;
// refusal says why the token does not work.
export let refusal = "";

// onChange listens for a change of a lot, or with no argument of anything else.
export const onChange = (listener) => listeners.push(listener);
export const changed = (lot) => listeners.forEach((listener) => listener(lot));

export const canBid = () => link.live && bidder !== null;
export const hasToken = () => Boolean(token);

// standing follows the lot's leader, so it can never disagree with the price beside it.
export function standing(lot) {
  const part = parts.get(lot.lot);
  return part?.paddle ? { paddle: part.paddle, maximum: part.maximum, leading: lot.leader === part.paddle } : null;
}

// Snapshots and updates come in order, and are always taken. Anything else may be older.
export function learn(state, inOrder) {
  const known = lots.get(state.lot);
  if (known ? !inOrder && state.seq <= known.seq : !("title" in state)) return;
  lots.set(state.lot, { ...known, ...state });
  changed(lots.get(state.lot));
}

export const rewatch = (id) => watched.has(id) && link.send({ type: "watch", lot: id });

// watch follows exactly these lots from now on.
export function watch(ids) {
  const before = watched;
  watched = new Set(ids);
  for (const id of before) {
    if (watched.has(id)) continue;
    link.send({ type: "unwatch", lot: id });
    lots.delete(id);
    parts.delete(id);
  }
  if (link.live) ids.filter((id) => !before.has(id)).forEach(rewatch);
}

const hello = () => token && link.live && link.send({ type: "hello", tag: helloTag, token });

export function signIn(fresh) {
  savedToken.set((token = fresh));
  parts.clear();
  [bidder, refusal] = [null, ""];
  hello();
}

function learnPart({ you, lot }) {
  if (!you || !watched.has(lot.lot)) return;
  if (!(parts.get(lot.lot)?.seq > lot.seq)) parts.set(lot.lot, { ...you, seq: lot.seq });
  learn(lot);
  changed();
}

link.on("up", () => {
  for (const part of parts.values()) part.seq = 0; // this may be another store's numbering
  hello();
  watched.forEach(rewatch);
  changed();
});
link.on("down", () => changed());
link.on("welcome", (message) => {
  [bidder, refusal] = [message.bidder, ""];
  changed();
});
link.on("error", ({ result, tag, error }) => {
  if (result === "unauthorized") {
    [bidder, refusal] = [null, refusal || error];
    changed();
  } else if (tag === helloTag) {
    setTimeout(hello, 2000);
  }
});
for (const type of ["snapshot", "update"]) link.on(type, ({ lot }) => watched.has(lot.lot) && learn(lot, true));
link.on("standing", learnPart);
link.on("result", learnPart);

// The bidder may have bid from another device meanwhile.
document.addEventListener("visibilitychange", () => canBid() && !document.hidden && watched.forEach(rewatch));
