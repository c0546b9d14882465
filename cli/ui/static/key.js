// The launch's key, which this tab holds in memory alone. Other tabs get it by message. A reload gets it by a
// ticket, which is written down as the page closes and works once.
const tabs = new BroadcastChannel("key");
let key = "";
let ticket = "";
let onNewKey = () => {};

const bearer = (credential) => ({ Authorization: `Bearer ${credential}` });

function adopt(found) {
  if (found === key) return;
  key = found;
  onNewKey();
}

/** Exchanges a ticket or a key. Resolves to whether that worked. */
export async function enter(credential) {
  if (!/^[\w.-]+$/.test(credential ?? "")) return false;
  const reply = await fetch("/enter", { method: "POST", headers: bearer(credential) }).catch(() => null);
  if (!reply?.ok) return false;
  adopt((await reply.json()).key);
  tabs.postMessage({ key }); // Tabs of an earlier launch come back to life.
  return true;
}

async function enterByAddress() {
  const given = location.hash.match(/^#key=(.*)/)?.[1];
  if (given) history.replaceState(null, "", location.pathname + location.search);
  return enter(given);
}

export async function findKey(whenFound) {
  onNewKey = whenFound;
  const saved = sessionStorage.getItem("ticket");
  sessionStorage.removeItem("ticket");
  if ((await enterByAddress()) || (await enter(saved))) return true;
  tabs.postMessage({ wanted: true });
  await new Promise((resolve) => setTimeout(resolve, 300));
  return Boolean(key);
}

export async function request(address, options = {}) {
  const reply = await fetch(address, { ...options, headers: { ...options.headers, ...bearer(key) } });
  ticket = reply.headers.get("Ticket") ?? ticket;
  return reply;
}

tabs.addEventListener("message", ({ data }) => {
  if (data.wanted && key) tabs.postMessage({ offered: key });
  else if (data.key) adopt(data.key);
  else if (data.offered && data.offered !== key) enter(data.offered); // It may be of an earlier launch.
});
addEventListener("hashchange", enterByAddress);
addEventListener("pagehide", () => sessionStorage.setItem("ticket", ticket));
// Browsers avoid freezing a tab that holds a lock, and a frozen one could not pass the key on.
navigator.locks?.request("key", { mode: "shared" }, () => new Promise(() => {}));
