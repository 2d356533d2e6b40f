model Pack "The equations of rigs/battery-pack.model.toml"
  // The tables are in C, as those of the Modelica Standard Library are.
  function ocv
    input Real charge;
    output Real voltage;
    external "C" annotation(Include = "#include \"pack_tables.h\"");
  end ocv;

  function resistance
    input Real temperature, charge;
    output Real ohms;
    external "C" annotation(Include = "#include \"pack_tables.h\"");
  end resistance;

  function inverter
    input Real volts;
    output Real share;
    external "C" annotation(Include = "#include \"pack_tables.h\"");
  end inverter;

  constant Integer n = 96;
  constant Real spread = 0.02;
  input Real load(start = 0), coolant(start = 25);
  input Real negative(start = 0), precharge(start = 0), positive(start = 0);
  // As outputs, OpenModelica would also compute their derivatives in every step.
  Real current, voltage, charge, max_temperature;
protected
  Real q[n](start = {0.7 + spread / 2 * sin(0.9 * i) for i in 1:n}, each fixed = true);
  Real p[n](each start = 0, each fixed = true);
  Real T[n](each start = 25, each fixed = true);
  Real link(start = 0, fixed = true);
  Real r[n], hottest[n], emf, total_r, g;
equation
  for i in 1:n loop
    r[i] = resistance(T[i], q[i]) * (1 + 3 * spread * cos(1.7 * i));
    der(q[i]) = -current * (1 / (180000 * (1 + spread * sin(2.4 * i))));
    der(p[i]) = (0.0006 * current - p[i]) / 12;
    der(T[i]) = (current * (r[i] * current + p[i])
      + 1.5 * (T[max(i - 1, 1)] + T[min(i + 1, n)] - 2 * T[i]) + 2 * (coolant - T[i])) / 900;
  end for;
  emf = sum(ocv(q[i]) - p[i] for i in 1:n);
  total_r = sum(r);
  g = negative * (positive / 0.001 + precharge / 100);
  current = (emf - link) * g / (1 + g * total_r);
  der(link) = (current - load * inverter(link / n) - link / 20000) / 0.0005;
  voltage = emf - total_r * current;
  charge = sum(q) / n;
  // OpenModelica cannot export max(T) for model exchange.
  hottest[1] = T[1];
  for i in 2:n loop
    hottest[i] = max(hottest[i - 1], T[i]);
  end for;
  max_temperature = hottest[n];
end Pack;
