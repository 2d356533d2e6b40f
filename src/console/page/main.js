// The operator's console. Each view builds itself, and then follows the store.

import { startAlerts } from "./alerts.js";
import { startCan } from "./can.js";
import { startChecks } from "./checks.js";
import { startDrive } from "./drive.js";
import { startFaults } from "./faults.js";
import { startFlight } from "./flight.js";
import { startHeader } from "./header.js";
import { startInstruments } from "./instruments.js";
import { startLayout } from "./layout.js";
import { startConnection } from "./connection.js";
import { startMap } from "./map.js";
import { startParameters } from "./parameters.js";
import { startPlots } from "./plots.js";
import { startScene } from "./scene.js";
import { startSignals } from "./signals.js";
import { startTabs } from "./tabs.js";
import { startTiming } from "./timing.js";
import { startSubscriptions } from "./subscriptions.js";

// Listeners run in this order, so the modules that others depend on come first.
startLayout();
startFlight();
startSubscriptions();
startHeader();
startAlerts();
startTabs();
startSignals();
startPlots();
startScene();
startInstruments();
startMap();
startDrive();
startTiming();
startCan();
startChecks();
startFaults();
startParameters();
startConnection();
