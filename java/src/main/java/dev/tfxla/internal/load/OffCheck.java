package dev.tfxla.internal.load;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.Marks;
import dev.tfxla.internal.rewrite.MarkRemover;
import dev.tfxla.internal.runtime.Devices;
import java.util.ArrayList;
import java.util.List;
import org.tensorflow.proto.ConfigProto;

/** Refuses to turn XLA off, as a model loads or in a live Session, where that would break it. */
public final class OffCheck {
  private final ConfigProto config;
  private final boolean acceptsDifferences;

  public OffCheck(ConfigProto config, boolean acceptsDifferences) {
    this.config = config;
    this.acceptsDifferences = acceptsDifferences;
  }

  /**
   * Throws unless the graph can do without its marks.
   *
   * @return what to warn of
   */
  public List<String> require(GraphIndex index) {
    Marks.requireNoXlaOnlyOps(Marks.withoutShortcuts(index));
    List<String> warnings = new ArrayList<>();
    MarkRemover remover = new MarkRemover(index);
    List<String> needLowering = remover.needLowering(index.runnableSites());
    if (!needLowering.isEmpty()) {
      String message =
          "Without XLA the CPU cannot run this model, and XlaMode.OFF only removes marks: "
              + Text.list(needLowering)
              + ". Run tfxla-rewrite on the model, which lowers these ops.";
      if (!Devices.usesGpu(config)) {
        throw Kind.NEEDS_XLA.exception("%s", message);
      }
      warnings.add(message + " Going on, since the GPU may run them.");
    }
    // Without the marks that tfxla's tools added, a model answers as its author made it.
    GraphIndex authored = remover.withoutOurMarks();
    List<String> otherwise = new MarkRemover(authored).answerOtherwise(authored.runnableSites());
    if (!otherwise.isEmpty()) {
      String message =
          "Turning XLA off changes this model's answers. It was saved to run under XLA, where: "
              + Text.list(otherwise)
              + ".";
      if (!acceptsDifferences) {
        throw Kind.ANSWERS_DIFFER.exception(
            "%s Leave XLA on for it, or call XlaOptions.Builder.acceptDifferences().", message);
      }
      warnings.add(message);
    }
    return warnings;
  }
}
