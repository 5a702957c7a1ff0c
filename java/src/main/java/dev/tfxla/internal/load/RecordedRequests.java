package dev.tfxla.internal.load;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnknownFieldSet;
import dev.tfxla.XlaException;
import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Log;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.graph.Signatures;
import dev.tfxla.internal.tensor.StoredTensors;
import dev.tfxla.internal.tensor.TensorView;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.tensorflow.Signature;
import org.tensorflow.proto.SignatureDef;
import org.tensorflow.proto.TensorProto;

/** The requests that a model's folder holds for TensorFlow Serving to warm up with. */
public final class RecordedRequests {
  private static final int MOST_REQUESTS = 64;
  private static final int MOST_BYTES = 1 << 28;

  // The numbers of the fields in TensorFlow Serving's messages.
  private static final int CLASSIFY_LOG = 2;
  private static final int REGRESS_LOG = 3;
  private static final int PREDICT_LOG = 6;
  private static final int REQUEST = 1;
  private static final int MODEL_SPEC = 1;
  private static final int SIGNATURE_NAME = 3;
  private static final int INPUTS = 2;
  private static final int KEY = 1;
  private static final int VALUE = 2;
  private static final int EXAMPLE_LIST = 1;
  private static final int EXAMPLE_LIST_WITH_CONTEXT = 2;
  private static final int EXAMPLES = 1;
  private static final int CONTEXT = 2;

  private final Map<String, SignatureDef> signatures;
  private final List<Map<String, TensorView>> requests = new ArrayList<>();
  private final List<SignatureDef> meantFor = new ArrayList<>();
  private long bytes;

  /** A file that cannot be read is logged and left out, since the model answers without it. */
  RecordedRequests(Path file, Map<String, SignatureDef> signatures) {
    this.signatures = signatures;
    if (!Files.isRegularFile(file)) {
      return;
    }
    try {
      for (ByteString record : RecordFile.start(file, MOST_REQUESTS, MOST_BYTES)) {
        add(record);
      }
    } catch (IOException | IllegalArgumentException | XlaException e) {
      Log.warning(
          "Warm-up leaves out %s, since %s. Write it again.", file, Text.gist(e.getMessage()));
      requests.clear();
    }
  }

  /** Those for this signature, or for another that takes the same. */
  public List<Map<String, TensorView>> suiting(SignatureDef signature) {
    List<Map<String, TensorView>> found = new ArrayList<>();
    String takes = Signatures.describe(signature.getInputsMap());
    for (int i = 0; i < requests.size(); i++) {
      if (takes.equals(Signatures.describe(meantFor.get(i).getInputsMap()))) {
        found.add(requests.get(i));
      }
    }
    return found;
  }

  private void add(ByteString log) throws IOException {
    ByteString predict = field(field(log, PREDICT_LOG), REQUEST);
    ByteString request =
        predict.isEmpty()
            ? field(field(log, CLASSIFY_LOG).concat(field(log, REGRESS_LOG)), REQUEST)
            : predict;
    String name = field(field(request, MODEL_SPEC), SIGNATURE_NAME).toStringUtf8();
    SignatureDef signature = signatures.get(name.isEmpty() ? Signature.DEFAULT_KEY : name);
    if (signature == null || request.isEmpty() || bytes > MOST_BYTES) {
      return;
    }
    Map<String, TensorView> inputs = new HashMap<>();
    if (predict.isEmpty()) {
      TensorView examples = examples(field(request, INPUTS));
      signature.getInputsMap().keySet().forEach(input -> inputs.put(input, examples));
    } else {
      for (ByteString entry : repeated(request, INPUTS)) {
        TensorProto stored = TensorProto.parseFrom(field(entry, VALUE));
        TensorView view = StoredTensors.of(stored, MOST_BYTES - bytes);
        bytes += view.size();
        inputs.put(field(entry, KEY).toStringUtf8(), view);
      }
    }
    if (!Signatures.takes(signature, inputs)) {
      throw new IllegalArgumentException("a request does not fit its signature");
    }
    requests.add(inputs);
    meantFor.add(signature);
  }

  private static TensorView examples(ByteString input) throws IOException {
    ByteString list = field(input, EXAMPLE_LIST).concat(field(input, EXAMPLE_LIST_WITH_CONTEXT));
    ByteString context = field(list, CONTEXT);
    List<ByteString> examples = repeated(list, EXAMPLES);
    if ((long) context.size() * examples.size() > MOST_BYTES / MOST_REQUESTS) {
      throw new IllegalArgumentException("a request is too large");
    }
    List<byte[]> strings = Lists.map(examples, each -> context.concat(each).toByteArray());
    return StoredTensors.ofStrings(strings, new long[] {strings.size()});
  }

  /** Empty if the message lacks it. */
  private static ByteString field(ByteString message, int number) throws IOException {
    List<ByteString> values = repeated(message, number);
    return values.isEmpty() ? ByteString.EMPTY : values.get(values.size() - 1);
  }

  private static List<ByteString> repeated(ByteString message, int number) throws IOException {
    UnknownFieldSet fields = UnknownFieldSet.parseFrom(message);
    return fields.hasField(number)
        ? fields.getField(number).getLengthDelimitedList()
        : Collections.emptyList();
  }
}
