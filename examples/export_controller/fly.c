/* Balances a pendulum with the exported controller. */

#include <math.h>
#include <stdio.h>

#include "control.h"

int main(void) {
  static double work[CONTROL_WORK_BYTES / sizeof(double)];
  double plan[20] = {0};
  double angle = 0.5;
  double speed = 0;
  for (int tick = 1; tick <= 100; ++tick) {
    double torque = 0;
    if (control(&angle, &speed, plan, &torque, plan, work) != 0) {
      return 1;
    }
    speed += 0.05 * (9.81 * sin(angle) + torque);
    angle += 0.05 * speed;
    if (tick % 20 == 0) {
      printf("after %d s it leans by %.3f\n", tick / 20, fabs(angle));
    }
  }
  return 0;
}
