package dev.tfxla.internal.serve;

import dev.tfxla.internal.load.Settings;

/** What the signatures of one model have in common. */
final class SharedByModel {
  final Settings settings;
  final ShapeBudget budget;
  final StatsCounter counter = new StatsCounter();
  final BackgroundCompiler background = new BackgroundCompiler();
  final Auditor auditor = new Auditor(new AuditBudget(System::nanoTime), background);

  SharedByModel(Settings settings) {
    this.settings = settings;
    this.budget = new ShapeBudget(settings.maxCompiledShapes.orElse(Integer.MAX_VALUE));
  }
}
