// What every part of the page uses. The server joins the scripts into one, with this one first.
// The user's words only ever go into text nodes and attributes, and never into markup.
"use strict";

const byId = (id) => document.getElementById(id);
const token = new URLSearchParams(location.search).get("token");
const SECONDS_TO_WAIT = 15;
let known = null; // The server's latest status.

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

// A screen reader reads a live region again whenever it is written, so write only changes.
function write(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function warn(id, text) {
  write(id, text);
  byId(id).hidden = !text;
}

function say(text, isWarning = false) {
  write("said", text);
  byId("said").className = isWarning ? "warning" : "";
}

const number = (count) => count.toLocaleString("en");
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const level = (share) => `${+(100 * share).toFixed(4)}%`;
const labelNames = () => known.labels.map((label) => label.name);

class Refused extends Error {
  constructor(message, status) {
    super(message);
    this.isConflict = status === 409;
  }
}

let requestsMade = 0;
let latestShown = 0;

// Make a GET request with `query`, or a POST request with `body`.
async function ask(path, { query = {}, body } = {}) {
  const url = `/api/${path}?${new URLSearchParams({ ...query, token })}`;
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const turn = ++requestsMade;
  let response, reply;
  try {
    response = await fetch(url, { ...options, signal: AbortSignal.timeout(1000 * SECONDS_TO_WAIT) });
    reply = await response.json();
  } catch {
    const remedy = "If spacy-uq label has stopped, start it again and open the address that it prints.";
    warn("offline", `The connection is lost. Every label up to this text is saved. ${remedy}`);
    throw new Refused("That was not saved, because the connection is lost.");
  }
  warn("offline", "");
  if (!response.ok) throw new Refused(reply.error, response.status);
  if (reply.status && (turn > latestShown || body)) {
    latestShown = Math.max(turn, latestShown);
    showStatus(reply.status);
  }
  return reply;
}

let isBusy = false;

// Do one action at a time. A key that comes during one was pressed before the next text was seen.
async function act(action) {
  if (isBusy) return;
  isBusy = true;
  document.body.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    if (!(error instanceof Refused)) throw error;
    say(error.message, true);
  } finally {
    isBusy = false;
    document.body.ariaBusy = "false";
  }
}
