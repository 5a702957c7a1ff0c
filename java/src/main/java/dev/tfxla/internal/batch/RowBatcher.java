package dev.tfxla.internal.batch;

import dev.tfxla.XlaException.Kind;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Maps;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.graph.Components;
import dev.tfxla.internal.graph.Signatures;
import dev.tfxla.internal.load.BundleLoader;
import dev.tfxla.internal.load.Settings;
import dev.tfxla.internal.natives.NativeErrors;
import dev.tfxla.internal.padding.BucketSettings;
import dev.tfxla.internal.padding.Buckets;
import dev.tfxla.internal.serve.LoadedModel;
import dev.tfxla.internal.serve.ModelLoader;
import dev.tfxla.internal.serve.ServedSignature;
import dev.tfxla.internal.serve.StatsCounter;
import dev.tfxla.internal.tensor.ElementType;
import dev.tfxla.internal.tensor.Outputs;
import dev.tfxla.internal.tensor.TensorScope;
import dev.tfxla.internal.tensor.TensorView;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedMap;
import org.tensorflow.proto.SignatureDef;
import org.tensorflow.proto.TensorInfo;

/** One signature, called on rows that it sorts into batches by shape. tfxla-spark uses it. */
public final class RowBatcher implements AutoCloseable {
  private static final long[] USUAL_BATCHES = {1, 4, 16};

  public final SortedMap<String, RowTensorType> inputs;
  public final SortedMap<String, RowTensorType> outputs;
  private final LoadedModel model;
  private final ServedSignature served;
  private final Batching batching;

  /** {@code wanted} names the signature, or is null for the default one. */
  public RowBatcher(Path folder, Settings given, String wanted) {
    Settings settings = given.clone();
    BundleLoader loader = new BundleLoader(folder, settings);
    SortedMap<String, SignatureDef> known = Signatures.callable(loader.meta);
    String name = wanted == null ? Signatures.defaultName(known) : wanted;
    SignatureDef signature = Signatures.named(known, name);
    if (Components.areIn(loader.meta.getSignatureDefOrThrow(name))) {
      throw Kind.BAD_MODEL.exception(
          "The signature %s has a sparse or ragged tensor, which has no axis of rows. Export one"
              + " that pads it, as to_tensor does.",
          Text.harmless(name));
    }
    inputs = Maps.mapValues(signature.getInputsMap(), RowBatcher::rowType);
    outputs = Maps.mapValues(signature.getOutputsMap(), RowBatcher::rowType);
    if (inputs.isEmpty()) {
      throw Kind.BAD_MODEL.exception(
          "The signature %s has no inputs for rows.", Text.harmless(name));
    }

    BucketSettings bucketing = settings.bucketingOf(name);
    long[] asked = bucketing.batchBuckets.length == 0 ? USUAL_BATCHES : bucketing.batchBuckets;
    settings.bucketing =
        bucketing
            .withBatchBuckets(Buckets.takesRows(signature) ? asked : new long[0])
            .withMaxWait(Optional.empty());
    settings.planned = Collections.emptyMap();
    settings.signatures = Collections.singletonList(name);
    settings.batchesRows = true;
    model = new ModelLoader(loader, settings, settings.checkedConfig()).load();
    served = model.signature(name);
    batching = new Batching(model, served);
  }

  private static RowTensorType rowType(String name, TensorInfo info) {
    long[] shape = Signatures.sizes(info);
    if (shape.length == 0 || shape[0] == 0 || shape[0] > 1) {
      throw Kind.BAD_MODEL.exception(
          "%s has no axis of rows. Export a signature whose inputs and outputs are dense, of"
              + " known rank, and have a first axis that is free or 1.",
          Signatures.describe(Collections.singletonMap(name, info)));
    }
    long[] ofRow = Arrays.copyOfRange(shape, 1, shape.length);
    ElementType type = ElementType.of(info.getDtype());
    return new RowTensorType(type.javaClass(), type.least(), type.most(), ofRow);
  }

  /** Throws IllegalArgumentException if the row's shapes do not fit the signature. */
  public void check(Map<String, RowTensor> row) {
    served.tooLarge(name -> row.get(name).shapeAsRow());
  }

  /** For each checked row, in order, the outputs that it would get alone. Thread-safe. */
  public List<Map<String, RowTensor>> call(List<Map<String, RowTensor>> rows) {
    List<Map<String, RowTensor>> answers = new ArrayList<>(Collections.nCopies(rows.size(), null));
    try (TensorScope scope = new TensorScope()) {
      List<Map<String, TensorView>> views = Lists.map(rows, row -> toViews(row, scope));
      Map<CallQueue.Group, List<Integer>> groups = new LinkedHashMap<>();
      for (int i = 0; i < rows.size(); i++) {
        Lists.addUnder(groups, batching.groupOf(views.get(i)), i);
      }
      groups.forEach(
          (group, members) -> {
            for (int start = 0, end; start < members.size(); start = end) {
              end = start + (int) group.rowsToRun(members.size() - start);
              List<Integer> positions = members.subList(start, end);
              List<Map<String, RowTensor>> got = run(Lists.map(positions, views::get));
              for (int i = 0; i < got.size(); i++) {
                answers.set(positions.get(i), got.get(i));
              }
            }
          });
    }
    return answers;
  }

  /** A batch can fail where each of its rows would not, so it is halved until a row does. */
  private List<Map<String, RowTensor>> run(List<Map<String, TensorView>> rows) {
    try {
      batching.check(rows);
      return Lists.map(batching.run(rows, 1), this::toRow);
    } catch (RuntimeException e) {
      NativeErrors.messageOrRethrow(e);
      if (rows.size() == 1) {
        throw e;
      }
    }
    int half = rows.size() / 2;
    return Lists.concat(run(rows.subList(0, half)), run(rows.subList(half, rows.size())));
  }

  private Map<String, TensorView> toViews(Map<String, RowTensor> row, TensorScope scope) {
    return served.viewsOf(Maps.mapValues(row, (name, tensor) -> tensor.asRow()), false, scope);
  }

  private Map<String, RowTensor> toRow(Outputs answer) {
    try (Outputs open = answer) {
      return Maps.mapValues(outputs, (name, type) -> RowTensor.of(name, open.view(name)));
    }
  }

  /** A snapshot. */
  public StatsCounter stats() {
    return model.counter.snapshot();
  }

  @Override
  public void close() {
    model.close();
  }
}
