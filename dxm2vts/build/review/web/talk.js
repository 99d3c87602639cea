// Talking to the server, to the browser's storage, and to the user.
const TOKEN = new URLSearchParams(location.search).get("token");
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

async function ask(path, query = {}, method = "GET", body = undefined) {
  const given = Object.entries({ ...query, token: TOKEN }).filter(([, value]) => value != null);
  const sent = body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" }, keepalive: true };
  const response = await fetch(`${path}?${new URLSearchParams(given)}`, { method, ...sent }).catch(() => {
    throw new Error("The server does not answer, so this was not done. What was saved before is safe.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}
const askJson = async (...request) => (await ask(...request)).json();

const storageKey = (name) => `dxm2vts ${$("#viewer").dataset.place} ${name}`;
const unstored = new Map(); // Where the browser stores nothing.

function stored(name) {
  try {
    return unstored.get(name) ?? JSON.parse(localStorage.getItem(storageKey(name)));
  } catch {
    return null;
  }
}

function store(name, value) {
  try {
    localStorage.setItem(storageKey(name), JSON.stringify(value));
  } catch {
    unstored.set(name, value);
  }
}

let fading = null;
function say(text, seconds = 3, className = "") {
  const message = Object.assign($("#message"), { textContent: text, className });
  message.togglePopover(false); // Shown anew, it lies over the viewer.
  message.togglePopover(Boolean(text));
  clearTimeout(fading);
  fading = setTimeout(() => message.togglePopover(false), 1000 * seconds);
}
const complain = (error) => say(error.message, 10, "fault");

// Changes go one at a time, so that each of several quick keys acts on what the one before it left.
let queue = Promise.resolve();
const inTurn = (change) => (queue = queue.then(change).catch(complain));
