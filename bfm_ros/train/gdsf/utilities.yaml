# A trained model's named utilities: the three families of the GDSF paper.
linear:
  doc: A weighted sum of the outcomes.
  parameters: {w_vx: 1, w_vy: 0, w_wz: 0, w_height: 0, w_power: 0}
  reward: w_vx * vx + w_vy * vy + w_wz * wz + w_height * height + w_power * power
threshold:
  doc: The weighted sum while each outcome's size is under its bound, and otherwise 0.
  parameters: {w_vx: 1, w_vy: 0, w_wz: 0, w_height: 0, w_power: 0,
               max_vx: 10, max_vy: 10, max_wz: 10, max_height: 10, max_power: 10000}
  reward: >
    linear(w_vx, w_vy, w_wz, w_height, w_power)
    * (abs(vx) < max_vx) * (abs(vy) < max_vy) * (abs(wz) < max_wz) * (height < max_height) * (power < max_power)
gaussian:
  doc: 1 at the goal velocity, falling with the squared distance from it over beta.
  parameters: {goal_vx: 0.5, goal_vy: 0, goal_wz: 0, beta: 0.1}
  reward: exp(-((vx - goal_vx) ** 2 + (vy - goal_vy) ** 2 + (wz - goal_wz) ** 2) / beta)
