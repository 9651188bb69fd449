kind: pong
name: pong
default_max_steps: 400
step_seconds: 0.04

ball_speed: 0.05
paddle_speed: 0.06
opponent_speed: 0.04
paddle_reach: 0.2
