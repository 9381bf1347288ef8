// Calls to the server. The secret is the part of the address after the #.

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// The name that signs this tab's verdicts.
export const reviewer = { name: null };

export async function request(path, body) {
  const headers = { Authorization: `Bearer ${location.hash.slice(1)}` };
  if (reviewer.name) headers["X-Reviewer"] = encodeURIComponent(reviewer.name);
  const sending = body && { method: "POST", body: JSON.stringify(body) };
  if (body) headers["Content-Type"] = "application/json";
  const response = await fetch(`api/${path}`, { headers, ...sending }).catch(() => {
    throw new Refusal(0, "The review has stopped. Earlier verdicts are kept: run `bladeray review` again to go on");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Refusal(response.status, typeof detail === "string" ? detail : response.statusText);
}

export const call = async (path, body) => (await request(path, body)).json();

// Keeps the last few answers of `load`, which takes a key and returns a promise.
export function remembering(most, load) {
  const kept = new Map();
  const recall = (key, ...more) => {
    const answer = kept.get(key) ?? load(key, ...more);
    answer.catch(() => kept.delete(key));
    kept.delete(key);
    kept.set(key, answer);
    if (kept.size > most) kept.delete(kept.keys().next().value);
    return answer;
  };
  return Object.assign(recall, { has: (key) => kept.has(key) });
}
