// What both servers share. Each line of input is answered with the timing of one room's ticks since the last line.
import { createInterface } from "node:readline";
import { Server } from "@colyseus/core";
import { WebSocketTransport } from "@colyseus/ws-transport";

export const RATE = 60;
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const uniform = (low, high) => low + Math.random() * (high - low);

let starts = [];
export const noteTick = () => starts.push(performance.now());

function timing() {
  const p99 = (values) => 1000 * (values.sort((a, b) => a - b)[Math.floor(values.length * 0.99)] ?? 0);
  const errors = starts.slice(1).map((start, i) => Math.abs(start - starts[i] - 1000 / RATE));
  // It has no deadlines of its own, so lateness counts from the schedule that fits its earliest tick.
  const offsets = starts.map((start, i) => start - (i * 1000) / RATE);
  const earliest = Math.min(...offsets);
  return { ticks: starts.length, interval_error_us: p99(errors), lateness_us: p99(offsets.map((o) => o - earliest)) };
}

export async function serve(room, port) {
  const server = new Server({ transport: new WebSocketTransport({ pingInterval: 0 }), greet: false });
  server.define("game", room);
  await server.listen(port, "127.0.0.1");
  console.log("ready");
  for await (const _ of createInterface({ input: process.stdin })) {
    console.log(JSON.stringify(timing()));
    starts = [];
  }
  process.exit(0);
}
