// The modules that ComfyUI serves beside web/. Its type package is held at 1.45.6, as later ones have no declarations.

declare module "*/scripts/app.js" {
  import type { ComfyApp, DOMWidget, DOMWidgetOptions } from "@comfyorg/comfyui-frontend-types";

  export const app: ComfyApp & { extensionManager: { workflow: { activeWorkflow: { graph?: Graph } | null } } };
  export type Graph = ComfyApp["rootGraph"];
  export type GraphNode = Graph["nodes"][number];
  /** Every node has this method, which the package leaves out. */
  export type DomHost = {
    addDOMWidget(
      name: string,
      type: string,
      element: HTMLElement,
      options: DOMWidgetOptions<string> & { hideInPanel: boolean },
    ): DOMWidget<HTMLElement, string>;
  };
}

declare module "*/scripts/api.js" {
  import type { ComfyApi } from "@comfyorg/comfyui-frontend-types";

  type Status = { prompt_id: string; node: string; sampler: string; text: string };
  export const api: ComfyApi & {
    addEventListener(type: "cfg_mp.status", listener: (event: CustomEvent<Status>) => void): void;
  };
}
