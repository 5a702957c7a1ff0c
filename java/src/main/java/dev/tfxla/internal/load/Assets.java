package dev.tfxla.internal.load;

import com.google.protobuf.Any;
import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.GraphIndex;
import java.io.File;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.tensorflow.proto.AssetFileDef;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.MetaGraphDef;
import org.tensorflow.proto.NodeDef;

/** A loaded graph keeps its assets' paths, so they must not lead through a temporary folder. */
final class Assets {
  private static final String COLLECTION = "saved_model_assets";

  private Assets() {}

  /** Makes each path a constant that names the real file, and leaves the loader none to feed. */
  static MetaGraphDef.Builder pointingAt(Path folder, MetaGraphDef.Builder meta)
      throws InvalidProtocolBufferException {
    List<AssetFileDef> assets = new ArrayList<>(meta.getAssetFileDefList());
    if (assets.isEmpty() && meta.containsCollectionDef(COLLECTION)) { // as TensorFlow 1 lists them
      for (Any each : meta.getCollectionDefOrThrow(COLLECTION).getAnyList().getValueList()) {
        assets.add(AssetFileDef.parseFrom(each.getValue()));
      }
    }
    Map<String, String> paths = new HashMap<>();
    for (AssetFileDef asset : assets) {
      String file =
          folder.toAbsolutePath().resolve("assets") + File.separator + asset.getFilename();
      paths.put(GraphIndex.nodeName(asset.getTensorInfo().getName()), file);
    }
    meta.clearAssetFileDef().removeCollectionDef(COLLECTION);
    List<NodeDef> nodes = meta.getGraphDef().getNodeList();
    for (int i = 0; i < nodes.size(); i++) {
      String name = nodes.get(i).getName();
      if (paths.containsKey(name)) {
        meta.getGraphDefBuilder().setNode(i, constant(name, paths.get(name)));
      }
    }
    return meta;
  }

  private static NodeDef.Builder constant(String name, String text) {
    AttrValue.Builder value = AttrValue.newBuilder();
    value
        .getTensorBuilder()
        .setDtype(DataType.DT_STRING)
        .addStringVal(ByteString.copyFromUtf8(text));
    return NodeDef.newBuilder()
        .setName(name)
        .setOp("Const")
        .putAttr("dtype", Attrs.type(DataType.DT_STRING))
        .putAttr("value", value.build());
  }
}
