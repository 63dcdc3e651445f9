// Calls to the bot, and the token that they carry. The token stays in memory unless the person
// says otherwise, because an agent on this machine can read what a browser stores.

import { redraw, state } from "./state.js";

const STORED = "token";
let token = storage((kept) => kept.getItem(STORED));

function storage(use) {
  try {
    return use(localStorage);
  } catch {
    return null; // the browser has it switched off
  }
}

export const hasToken = () => Boolean(token);
export const remembered = () => hasToken() && storage((kept) => kept.getItem(STORED)) === token;

export function remember(wanted) {
  storage((kept) => (wanted ? kept.setItem(STORED, token) : kept.removeItem(STORED)));
}

export async function post(path, body, signal) {
  const sent = token;
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${sent}` };
  const options = { method: "POST", headers, body: JSON.stringify(body), signal };
  const response = await fetch(`/api/${path}`, options);
  if (response.status === 401 && path !== "login" && sent === token) {
    forget("You were signed out, or the bot was restarted.");
  }
  return response;
}

export const ask = async (path, body) => (await post(path, body)).json();

export async function signIn(code) {
  const stay = remembered();
  const reply = await ask("login", { code }).catch(() => ({}));
  if (reply.ok) {
    token = reply.token;
    Object.assign(state, { signedOut: null, link: "connecting" });
    if (stay) remember(true);
  } else if (!token) {
    forget(reply.ok === false ? "That link was used, or has expired." : "The bot did not answer.");
  }
}

export async function signOut() {
  await ask("logout", {}).catch(() => {});
  forget("You are signed out.");
}

function forget(why) {
  if (remembered()) remember(false);
  token = null;
  Object.assign(state, { signedOut: why, parts: null, diff: null, notice: null });
  redraw();
}
