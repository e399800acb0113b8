// pong as Colyseus rooms of two players: node pong.js PORT. The rules are those of truetick's pong, on float64 fields.
import { Room } from "@colyseus/core";
import { schema, t } from "@colyseus/schema";
import { RATE, clamp, noteTick, serve, uniform } from "./timing.js";

const WIDTH = 800, HEIGHT = 450, REACH = 40;

const Paddle = schema({ x: t.float64(), y: t.float64() }, "Paddle");
const Ball = schema({ x: t.float64(), y: t.float64(), vx: t.float64(), vy: t.float64() }, "Ball");
const State = schema({ paddles: t.map(Paddle), ball: Ball, left: t.int32(), right: t.int32() }, "State");

let timedRoom = null;

class Pong extends Room {
  maxClients = 2;
  patchRate = 50;
  state = new State();
  players = new Map();

  onCreate() {
    timedRoom ??= this;
    const ball = (this.state.ball = new Ball());
    Object.assign(ball, { x: WIDTH / 2, y: HEIGHT / 2, vx: 300, vy: uniform(-150, 150) });
    this.onMessage("i", (client, [move]) => {
      this.players.get(client.sessionId).move = clamp(move / 32767, -1, 1);
    });
    this.setFixedTimestep(() => this.step(1 / RATE), RATE);
  }

  onJoin(client) {
    const paddle = new Paddle();
    Object.assign(paddle, { x: this.players.size ? WIDTH - 20 : 20, y: HEIGHT / 2 });
    this.state.paddles.set(client.sessionId, paddle);
    this.players.set(client.sessionId, { paddle, move: 0 });
    this.state.left = this.state.right = 0;
  }

  onLeave(client) {
    this.state.paddles.delete(client.sessionId);
    this.players.delete(client.sessionId);
  }

  step(dt) {
    if (this === timedRoom) noteTick();
    for (const { paddle, move } of this.players.values()) {
      paddle.y = clamp(paddle.y + move * 360 * dt, REACH, HEIGHT - REACH);
    }
    const { ball } = this.state;
    const before = ball.x;
    ball.x += ball.vx * dt;
    ball.y += ball.vy * dt;
    if (ball.y < 0 || ball.y > HEIGHT) {
      ball.y = clamp(ball.y, 0, HEIGHT);
      ball.vy = -ball.vy;
    }
    for (const { paddle } of this.players.values()) {
      const crossed = before < paddle.x !== ball.x < paddle.x;
      if (crossed && Math.abs(ball.y - paddle.y) <= REACH) {
        Object.assign(ball, { x: before, vx: -ball.vx, vy: (ball.y - paddle.y) * 5 });
      }
    }
    if (ball.x >= 0 && ball.x <= WIDTH) return;
    this.state[ball.x < 0 ? "right" : "left"] += 1;
    this.broadcast("goal", ball.y, { afterNextPatch: true });
    Object.assign(ball, { x: WIDTH / 2, y: HEIGHT / 2, vx: -ball.vx, vy: uniform(-150, 150) });
  }
}

await serve(Pong, Number(process.argv[2]));
