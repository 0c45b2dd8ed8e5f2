// The server's time, carried forward by the monotonic clock. The device's own date is never read.
let offset = -Infinity;

export const serverNow = () => performance.now() + offset;

// A message was stamped before it arrived, so it can only show that our clock is behind.
export function heard(stamp) {
  offset = Math.max(offset, Date.parse(stamp) - performance.now());
}

// A prompt answer to a ping may also set it back.
export function measured(stamp, sentAt) {
  const now = performance.now();
  if (now - sentAt < 1000) offset = Date.parse(stamp) - (sentAt + now) / 2;
}

export function spellDuration(ms) {
  const s = Math.ceil(ms / 1000);
  const two = (n) => String(n).padStart(2, "0");
  const [days, hours, minutes] = [Math.floor(s / 86400), Math.floor(s / 3600) % 24, Math.floor(s / 60) % 60];
  if (days > 0) return `${days}d ${hours}h`;
  return hours > 0 ? `${hours}h ${two(minutes)}m` : `${minutes}m ${two(s % 60)}s`;
}

// The zone is named, since an hour comes twice when daylight saving ends.
const dates = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit", timeZoneName: "short" });
const times = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

export const spellDate = (stamp) => dates.format(Date.parse(stamp));
export const spellTime = (stamp) => (serverNow() - Date.parse(stamp) > 12 * 3600e3 ? dates : times).format(Date.parse(stamp));
